#include "backend/cpu/codegen/emit_access.hpp"

#include "support/memory.hpp"

namespace sennit::backend::cpu {
namespace {

Value* in_memory_order(Emitter& emit, const Place& place, Value* lanes) {
  return lanes && place.spread == Spread::Falling ? emit.CreateVectorReverse(lanes) : lanes;
}

/// Lane k of `lanes` goes to place `k * stride + first`, with zeros between.
Value* spaced_out(Emitter& emit, const Place& place, Value* lanes, int first) {
  llvm::SmallVector<int> picks;
  for (int k = 0; k < place.lanes * place.stride; ++k)
    picks.push_back(k % place.stride == first ? k / place.stride : place.lanes);
  return emit.CreateShuffleVector(lanes, llvm::Constant::getNullValue(lanes->getType()), picks);
}

Value* spaced_mask(Emitter& emit, const Place& place, int first) {
  return spaced_out(emit, place, place.mask ? place.mask : emit.splat(emit.getTrue(), place.lanes),
                    first);
}

Value* load_strided(Emitter& emit, const Place& place, Value* address, llvm::Align align) {
  llvm::Type* type =
      Emitter::widened(emit.stored_type(place.view.param.type), place.lanes * place.stride);
  Value* loaded = emit.CreateMaskedLoad(type, address, align, spaced_mask(emit, place, 0),
                                        llvm::Constant::getNullValue(type));
  return emit.CreateShuffleVector(loaded, llvm::createStrideMask(0, place.stride, place.lanes));
}

/// Null unless `lanes` are loaded from a read-only view, and perhaps widened.
Value* reload_lane(Emitter& emit, Value* lanes, int lane) {
  auto* widened = llvm::isa<llvm::SExtInst, llvm::ZExtInst>(lanes)
                      ? llvm::cast<llvm::CastInst>(lanes)
                      : nullptr;
  auto* load = llvm::dyn_cast<llvm::LoadInst>(widened ? widened->getOperand(0) : lanes);
  if (!load || !load->hasMetadata(llvm::LLVMContext::MD_invariant_load)) return nullptr;
  llvm::Type* type = load->getType()->getScalarType();
  // Volatile, or LLVM would take it from the vector after all.
  Value* one =
      emit.CreateLoad(type, emit.CreateConstGEP1_32(type, load->getPointerOperand(), lane), true);
  return emit.CreateIntCast(one, emit.getInt64Ty(), llvm::isa<llvm::SExtInst>(lanes));
}

Value* gather(Emitter& emit, const Place& place, Value* addresses, Value* zero) {
  const llvm::Align align(ir::size_of(place.view.param.type));
  const bool by_lane = !place.mask && emit.gathers() != Gathers::Whole;
  Value* gathered = zero;
  for (int lane = 0; lane < place.lanes; ++lane) {
    const auto reload = [&](Value* indices) {
      Value* again = reload_lane(emit, indices, lane);
      return again || emit.gathers() != Gathers::ByLane ? again
                                                        : emit.CreateExtractElement(indices, lane);
    };
    Value* address = by_lane ? emit_lane_address(emit, place, reload) : nullptr;
    if (!address)
      return emit.CreateMaskedGather(zero->getType(), addresses, align, place.mask, zero);
    Value* one = emit.CreateAlignedLoad(zero->getType()->getScalarType(), address, align);
    gathered = emit.CreateInsertElement(gathered, one, lane);
  }
  return gathered;
}

Value* load_stored(Emitter& emit, const Place& place) {
  const ir::ViewParam& view = place.view.param;
  llvm::Type* type = Emitter::widened(emit.stored_type(view.type),
                                      place.spread == Spread::Uniform ? 1 : place.lanes);
  const llvm::Align align(ir::size_of(view.type));
  Value* address = emit_address(emit, place);
  Value* zero = llvm::Constant::getNullValue(type);
  const auto plain = [&] {
    llvm::LoadInst* load = emit.CreateAlignedLoad(type, address, align);
    if (place.view.plan.read_only) {
      load->setMetadata(llvm::LLVMContext::MD_invariant_load,
                        llvm::MDNode::get(emit.getContext(), {}));
    }
    return load;
  };
  if (place.stride > 0) return load_strided(emit, place, address, align);
  if (place.spread == Spread::Varying) return gather(emit, place, address, zero);
  if (!place.mask) return in_memory_order(emit, place, plain());
  if (place.spread == Spread::Uniform) {
    AllocaInst* loaded = emit.variable(zero);
    emit.when(emit.any(place.mask), [&] { emit.CreateStore(plain(), loaded); });
    return emit.read(loaded);
  }
  Value* mask = in_memory_order(emit, place, place.mask);
  return in_memory_order(emit, place, emit.CreateMaskedLoad(type, address, align, mask, zero));
}

}  // namespace

// Lanes that are off may point anywhere, so no offset claims to be in bounds.
Value* emit_address(Emitter& emit, const Place& place) {
  llvm::Type* element = emit.stored_type(place.view.param.type);
  Value* address = place.view.base;
  for (std::size_t d = 0; d < place.indices.size(); ++d) {
    Value* index = place.indices[d];
    Value* stride = emit.splat(place.view.strides[d], Emitter::lanes_of(index));
    address = emit.CreateGEP(element, address, emit.CreateMul(index, stride));
  }
  if (place.spread == Spread::Falling)
    return emit.CreateGEP(element, address, emit.getInt64(1 - place.lanes));
  if (place.spread == Spread::Varying && place.stride == 0 && Emitter::lanes_of(address) == 1) {
    return emit.splat(address, place.lanes);
  }
  return address;
}

Value* emit_lane_address(Emitter& emit, const Place& place,
                         llvm::function_ref<Value*(Value*)> pick) {
  Place own{place.view, Spread::Uniform, place.indices, 1, nullptr};
  for (Value*& index : own.indices) {
    if (Emitter::lanes_of(index) > 1) index = pick(index);
    if (!index) return nullptr;
  }
  return emit_address(emit, own);
}

Value* emit_load(Emitter& emit, const Place& place) {
  if (place.view.constant) return place.view.constant;
  return emit.from_stored(load_stored(emit, place), place.view.param.type);
}

void emit_store(Emitter& emit, const Place& place, Value* value) {
  const ir::ViewParam& view = place.view.param;
  const llvm::Align align(ir::size_of(view.type));
  Value* address = emit_address(emit, place);
  Value* stored = in_memory_order(emit, place, emit.to_stored(value, view.type));
  if (place.stride > 0) {
    // The gaps come first: a load that overlaps a masked store stalls, even on its gaps, and the
    // next vector may load what follows.
    const int gap = place.stride - 1;
    emit.CreateMaskedStore(
        spaced_out(emit, place, stored, gap),
        emit.CreateGEP(emit.stored_type(view.type), address, emit.getInt64(-gap)), align,
        spaced_mask(emit, place, gap));
  } else if (place.spread == Spread::Varying) {
    emit.CreateMaskedScatter(stored, address, align, place.mask);
  } else if (!place.mask) {
    llvm::StoreInst* store = emit.CreateAlignedStore(stored, address, align);
    if (place.view.plan.streaming && place.spread == Spread::Rising) {
      emit.bypass_cache(store,
                        std::min<std::uint64_t>(align.value() * place.lanes, cache_line_bytes));
    }
  } else if (place.spread == Spread::Uniform) {
    emit.when(emit.any(place.mask), [&] { emit.CreateAlignedStore(stored, address, align); });
  } else {
    emit.CreateMaskedStore(stored, address, align, in_memory_order(emit, place, place.mask));
  }
}

void emit_short_store(Emitter& emit, const Place& place, Value* value, Value* count) {
  const ir::Type type = place.view.param.type;
  Value* address = emit_address(emit, place);
  Value* rest = emit.to_stored(value, type);
  for (int half = place.lanes / 2; half > 0; half /= 2) {
    Value* taken = emit.CreateAnd(count, half);
    Value* is_taken = emit.CreateIsNotNull(taken);
    Value* low = emit.lanes_from(rest, 0, half);
    emit.when(is_taken,
              [&] { emit.CreateAlignedStore(low, address, llvm::Align(ir::size_of(type))); });
    rest = emit.CreateSelect(is_taken, emit.lanes_from(rest, half, half), low);
    address = emit.CreateGEP(emit.stored_type(type), address, taken);
  }
}

void emit_prefetch(Emitter& emit, const Place& place, int elements_ahead) {
  Value* ahead = emit.CreateConstGEP1_32(emit.stored_type(place.view.param.type),
                                         emit_address(emit, place), elements_ahead);
  Value* for_reading = emit.getInt32(0);
  Value* into_every_level = emit.getInt32(3);
  Value* as_data = emit.getInt32(1);
  emit.CreateIntrinsic(llvm::Intrinsic::prefetch, {emit.getPtrTy()},
                       {ahead, for_reading, into_every_level, as_data});
}

}  // namespace sennit::backend::cpu

#include <algorithm>

#include "backend/cpu/codegen/emit_body.hpp"
#include "backend/cpu/codegen/emit_combine.hpp"
#include "backend/cpu/codegen/emit_half.hpp"
#include "ir/reduction.hpp"

namespace sennit::backend::cpu {
namespace {

using Variables = llvm::SmallVector<AllocaInst*>;

/// Copies of the body may add up to this many instructions.
constexpr int unroll_budget = 400;
constexpr int max_tail_copies = 2;
constexpr Id most_instrs_unrolled = 16;

class KernelEmitter {
 public:
  KernelEmitter(llvm::Module& module, llvm::Type* pointer, const CodeSpec& spec)
      : emit_(module, kernel_symbol, {pointer, pointer, pointer, pointer}, spec.plan.gathers),
        function_(emit_.function()),
        kernel_(spec.kernel),
        plan_(spec.plan),
        context_(spec.kernel, spec.plan),
        lanes_(spec.kernel.has_inner_loop() ? 1 : spec.plan.lanes) {
    load_arguments(spec.constants);
  }

  llvm::Function* run() {
    totals_ = emit_.variable(function_->getArg(3));
    for (int d = 0; d < kernel_.rank; ++d) {
      lo_.push_back(word(function_->getArg(1), d));
      extents_.push_back(emit_.CreateSub(word(function_->getArg(2), d), lo_.back()));
    }
    indices_.resize(kernel_.rank);
    for (int k = 1; k <= plan_.collapsed; ++k) collapse(kernel_.rank - 1 - k);
    if (kernel_.scan != ir::Scan::None) begin_scan();
    plan_.reduces_in_any_order ? emit_in_any_order() : emit_dimension(0);
    if (kernel_.scan != ir::Scan::None) end_scan();
    if (plan_.streams()) {
      emit_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);  // they are weakly ordered
    }
    emit_.CreateRetVoid();
    return function_;
  }

 private:
  Value* word(Value* words, int index, llvm::Type* type = nullptr) {
    return emit_.CreateLoad(type ? type : emit_.getInt64Ty(),
                            emit_.CreateConstGEP1_32(emit_.getInt64Ty(), words, index));
  }

  void load_arguments(const Constants& constants) {
    Value* words = function_->getArg(0);
    int next = 0;
    for (const ir::ViewParam& param : kernel_.views) {
      ViewArguments view{param, word(words, next++, emit_.getPtrTy()), {}};
      for (int d = 0; d < param.rank; ++d) view.strides.push_back(word(words, next++));
      if (param.unit_stride) view.strides.back() = emit_.getInt64(1);
      view.plan = plan_.views[context_.views.size()];
      if (param.rank == 0 && view.plan.read_only) {
        view.constant = emit_load(emit_, {view, Spread::Uniform, {}, 1, nullptr});
      }
      context_.views.push_back(view);
    }
    for (int k = 0; k < kernel_.sizes; ++k) context_.sizes.push_back(word(words, next++));
    if (kernel_.has_checks() || kernel_.has(Kind::Loop))
      context_.checks = std::make_unique<CheckEmitter>(emit_, word(words, next, emit_.getPtrTy()));
    ++next;
    context_.numbers.resize(kernel_.numbers);
    for (const Instr& instr : kernel_.body) {
      if (instr.kind != Kind::Number) continue;
      const auto& constant = constants[instr.imm];
      Value* bits =
          constant ? emit_.getInt64(*constant) : word(words, next + static_cast<int>(instr.imm));
      context_.numbers[instr.imm] = emit_.from_bits(bits, instr.type);
    }
  }

  Value* carry_word(std::size_t index) {
    return emit_.CreateConstGEP1_64(emit_.getInt64Ty(), function_->getArg(3), index);
  }

  void begin_scan() {
    for (std::size_t r = 0; r < kernel_.reductions.size(); ++r) {
      Value* start = emit_.load_value(carry_word(r), kernel_.reductions[r].type);
      context_.running.push_back(emit_.variable(start));
      before_block_.push_back(kernel_.scan == ir::Scan::Blocked ? emit_.variable(start)
                                                                : context_.running.back());
    }
  }

  void end_scan() {
    const std::size_t count = kernel_.reductions.size();
    for (std::size_t r = 0; r < count; ++r) {
      emit_.store_value(emit_.read(before_block_[r]), carry_word(r), kernel_.reductions[r].type);
      emit_.store_value(emit_.read(context_.running[r]), carry_word(count + r),
                        kernel_.reductions[r].type);
    }
  }

  /// Takes dimension `d` into the last, if in this tile each step of it leads just past a row's
  /// end. It does not in a tile of part of each row.
  void collapse(int d) {
    llvm::SmallVector<Value*> next_row = lo_, past_row = lo_;
    next_row[d] = emit_.CreateAdd(lo_[d], emit_.getInt64(1));
    past_row.back() = emit_.CreateAdd(lo_.back(), extents_.back());
    Value* follows_on = emit_.getTrue();
    for (Id id = 0; id < kernel_.size(); ++id) {
      if (!ir::is_access(kernel_.body[id].kind)) continue;
      // A gather has an address for each lane.
      Value* differs = emit_.CreateICmpNE(address_of_access(emit_, context_, next_row, id),
                                          address_of_access(emit_, context_, past_row, id));
      follows_on = emit_.CreateAnd(follows_on, emit_.CreateNot(emit_.any(differs)));
    }
    Value* one = emit_.getInt64(1);
    extents_.back() =
        emit_.CreateMul(extents_.back(), emit_.CreateSelect(follows_on, extents_[d], one));
    extents_[d] = emit_.CreateSelect(follows_on, one, extents_[d]);
  }

  // Loops count from 0, so that a range that ends near the greatest integer cannot overflow them.
  void emit_dimension(int d) {
    Value* zero = emit_.getInt64(0);
    Value* extent = extents_[d];
    if (d + 1 < kernel_.rank) {
      emit_.count(zero, extent, 1, [&](Value* step) {
        indices_[d] = emit_.CreateAdd(lo_[d], step);
        emit_dimension(d + 1);
      });
    } else if (kernel_.reductions.empty() && is_cut()) {
      Value* lo = lo_.back();
      for_each_segment(zero, extent, [&](Value* from, Value* to) {
        lo_.back() = emit_.CreateAdd(lo, from);
        emit_row(emit_.CreateSub(to, from));
      });
      lo_.back() = lo;
    } else if (kernel_.reductions.empty() || kernel_.scan == ir::Scan::Exact ||
               kernel_.scan == ir::Scan::Serial) {
      emit_row(extent);
    } else if (has_short_rows() || !whole_tile_.empty()) {
      emit_block(zero, extent);
    } else {
      emit_.count(zero, extent, ir::reduction_block, [&](Value* start) {
        Value* full = emit_.CreateAdd(start, emit_.getInt64(ir::reduction_block));
        emit_block(start, emit_.smin(full, extent));
      });
    }
  }

  /// The lanes of the vector at `column` that come before `end`.
  Value* lanes_before(Value* end, Value* column) {
    return lanes_ > 1 ? emit_.first_lanes(emit_.CreateSub(end, column), lanes_) : nullptr;
  }

  /// The same, where that is fewer than all.
  Value* short_vector(Value* end, Value* column) {
    Value* mask = lanes_before(end, column);
    if (plan_.ends != Ends::Masked) context_.short_vector = {mask, emit_.CreateSub(end, column)};
    return mask;
  }

  /// One vector of iterations from `column`.
  void emit_vector(Value* column, Value* mask, ArrayRef<AllocaInst*> accumulators = {}) {
    indices_.back() = emit_.CreateAdd(lo_.back(), column);
    emit_body(emit_, context_, indices_, mask, accumulators);
  }

  /// As Emitter::count, for a `body` that runs unmasked vectors, each just after the last.
  template <class Body>
  void emit_run(Value* from, Value* to, int step, const Body& body) {
    emit_.when(emit_.CreateICmpSLT(from, to), [&] {
      indices_.back() = emit_.CreateAdd(lo_.back(), from);
      prime_bundles(emit_, context_, indices_);
      context_.is_in_run = true;
      emit_.count(from, to, step, body);
      context_.is_in_run = false;
    });
  }

  /// Less than a vector, but not nothing, at one end of a row of `extent`.
  void emit_end(Value* from, Value* to, Value* extent) {
    const auto masked = [&] { emit_vector(from, short_vector(to, from)); };
    if (plan_.ends != Ends::Redone) return masked();
    Value* last = emit_.CreateSub(extent, emit_.getInt64(lanes_));
    emit_.when(emit_.CreateIsNeg(last), masked);
    emit_.when(emit_.CreateIsNotNeg(last), [&] { emit_vector(emit_.smin(from, last), nullptr); });
  }

  [[nodiscard]] bool is_cut() const { return !plan_.row_cuts.empty(); }

  /// Calls `body(from, to)` for the columns of each segment in [start, end), which is not empty.
  template <class Body>
  void for_each_segment(Value* start, Value* end, const Body& body) {
    AllocaInst* next = emit_.variable(start);
    BasicBlock* top = emit_.block();
    emit_.flow_into(top);
    Value* from = emit_.read(next);
    indices_.back() = emit_.CreateAdd(lo_.back(), from);
    Value* to =
        emit_.CreateAdd(from, begin_segment(emit_, context_, indices_, emit_.CreateSub(end, from)));
    body(from, to);
    emit_.CreateStore(to, next);
    emit_.jump_if(emit_.CreateICmpSLT(to, end), top);
  }

  /// Calls `partial(from, to)` for [start, head) and [tail, end), and `whole(column)` for each
  /// vector between. It goes round twice, so that the two ends share one copy of the body.
  template <class Partial, class Whole>
  void emit_between_ends(Value* start, Value* head, Value* end, const Partial& partial,
                         const Whole& whole) {
    Value* zero = emit_.getInt64(0);
    Value* tail = emit_.CreateAdd(head, rounded_down(emit_.CreateSub(end, head), lanes_));
    emit_.count(zero, emit_.getInt64(2), 1, [&](Value* round) {
      Value* is_first = emit_.CreateICmpEQ(round, zero);
      Value* from = emit_.CreateSelect(is_first, start, tail);
      Value* to = emit_.CreateSelect(is_first, head, end);
      emit_.when(emit_.CreateICmpSLT(from, to), [&] { partial(from, to); });
      emit_run(to, tail, lanes_, whole);
    });
  }

  Value* rounded_down(Value* count, int step) {
    return emit_.CreateAnd(count, emit_.getInt64(-step));
  }

  /// The iterations before the first that starts an aligned vector of the plan's store.
  Value* before_aligned(Value* extent) {
    indices_.back() = lo_.back();
    Value* address = address_of_access(emit_, context_, indices_, plan_.aligned);
    Value* element =
        emit_.CreateUDiv(emit_.CreatePtrToInt(address, emit_.getInt64Ty()),
                         emit_.getInt64(ir::size_of(kernel_.body[plan_.aligned].type)));
    Value* count = emit_.CreateAnd(emit_.CreateNeg(element), lanes_ - 1);
    return emit_.smin(count, extent);
  }

  /// Whether the body is so short that counting and branching would take much of the time.
  [[nodiscard]] bool is_tiny() const {
    return kernel_.rank == 1 && kernel_.length() <= most_instrs_unrolled &&
           std::ranges::none_of(kernel_.body,
                                [](const Instr& instr) { return ir::is_loop(instr.kind); });
  }

  void emit_unrolled_row(Value* extent) {
    constexpr int copies = 8;
    Value* whole = rounded_down(extent, copies);
    emit_.count(emit_.getInt64(0), whole, copies, [&](Value* column) {
      for (int k = 0; k < copies; ++k)
        emit_vector(emit_.CreateAdd(column, emit_.getInt64(k)), nullptr);
    });
    emit_.count(whole, extent, 1, [&](Value* column) { emit_vector(column, nullptr); });
  }

  void emit_row(Value* extent) {
    const auto unmasked = [&](Value* column) { emit_vector(column, nullptr); };
    if (plan_.aligned != ir::none) {
      return emit_between_ends(
          emit_.getInt64(0), before_aligned(extent), extent,
          [&](Value* from, Value* to) { emit_end(from, to, extent); }, unmasked);
    }
    if (lanes_ == 1 && is_tiny()) return emit_unrolled_row(extent);
    Value* whole = rounded_down(extent, lanes_);
    emit_run(emit_.getInt64(0), whole, lanes_, unmasked);
    if (lanes_ > 1)
      emit_.when(emit_.CreateICmpSLT(whole, extent), [&] { emit_end(whole, extent, extent); });
  }

  [[nodiscard]] int used_vectors() const {
    const int used = plan_.used_lanes > 0 ? plan_.used_lanes : ir::reduction_lanes;
    return std::max(used / lanes_, 1);
  }

  [[nodiscard]] bool has_short_rows() const { return plan_.used_lanes > 0; }

  /// Whether to keep all virtual lanes in registers, which takes a copy of the body for each
  /// vector.
  [[nodiscard]] bool unrolls() const {
    const int copies = used_vectors();
    const bool slow = std::ranges::any_of(kernel_.body, [](const Instr& instr) {
      return ir::is_loop(instr.kind) ||
             (instr.kind == Kind::Apply && ir::is_library_call(instr.op));
    });
    return !is_cut() && (copies == 1 || (!slow && copies * kernel_.length() <= unroll_budget));
  }

  /// Each copy is masked, which is slow for a store.
  [[nodiscard]] bool unrolls_tail() const {
    if (!unrolls()) return false;
    if (lanes_ == 1) return has_short_rows();
    const bool has_many_tails = has_short_rows() || plan_.ends != Ends::Masked;
    return ir::reduction_lanes / lanes_ <= max_tail_copies ||
           (has_many_tails && !kernel_.has(Kind::Store));
  }

  std::vector<Variables> start_parts(int least_vectors = 1) {
    // By vector, then by reduction.
    std::vector<Variables> parts(std::max(ir::reduction_lanes / lanes_, least_vectors));
    const std::vector<ir::Bits> identities = ir::identities_of(kernel_);
    for (Variables& part : parts) {
      for (std::size_t r = 0; r < identities.size(); ++r)
        part.push_back(emit_.variable(
            emit_.splat(emit_.constant(identities[r], kernel_.reductions[r].type), lanes_)));
    }
    return parts;
  }

  void emit_in_any_order() {
    constexpr int vectors_to_hide_latency = 4;
    whole_tile_ = start_parts(is_tiny() && unrolls() ? vectors_to_hide_latency : 1);
    emit_dimension(0);
    const std::vector<Variables> parts = std::exchange(whole_tile_, {});
    Value* is_unsure = has_zeros_of_both_signs(parts);
    if (!is_unsure) return write_tile_totals(parts);
    emit_.when_rarely(is_unsure, [&] { emit_dimension(0); }, [&] { write_tile_totals(parts); });
  }

  /// Each lane has kept its first zero, so if those agree, every order gives that one. Null if no
  /// reduction is of floats.
  Value* has_zeros_of_both_signs(const std::vector<Variables>& parts) {
    Value* both = nullptr;
    for (std::size_t r = 0; r < kernel_.reductions.size(); ++r) {
      const ir::Type type = kernel_.reductions[r].type;
      if (!ir::is_float(type)) continue;
      const auto has = [&](llvm::FPClassTest zero) {
        Value* found = emit_.getFalse();
        for (const Variables& part : parts) {
          Value* value = emit_.read(part[r]);
          if (ir::is_half(type)) value = emit_widening(emit_, value, type);
          found = emit_.CreateOr(found, emit_.any(emit_.createIsFPClass(value, zero)));
        }
        return found;
      };
      Value* own = emit_.CreateAnd(has(llvm::fcPosZero), has(llvm::fcNegZero));
      both = both ? emit_.CreateOr(both, own) : own;
    }
    return both;
  }

  /// The first block is given the whole tile's total, and the others nothing.
  void write_tile_totals(const std::vector<Variables>& parts) {
    write_totals(parts);
    Value* one = emit_.getInt64(1);
    Value* blocks = emit_.CreateAdd(emit_.CreateUDiv(emit_.CreateSub(extents_.back(), one),
                                                     emit_.getInt64(ir::reduction_block)),
                                    one);
    for (int d = 0; d + 1 < kernel_.rank; ++d) blocks = emit_.CreateMul(blocks, extents_[d]);
    emit_.count(one, blocks, 1, [&](Value* /*block*/) { write_totals(start_parts()); });
  }

  void emit_block(Value* start, Value* end) {
    const std::vector<Variables> parts = whole_tile_.empty() ? start_parts() : whole_tile_;
    for (std::size_t r = 0; r < before_block_.size(); ++r)
      emit_.CreateStore(emit_.read(before_block_[r]), context_.running[r]);
    Value* rest = start;
    if (unrolls() && !has_short_rows()) {
      const auto run = [&](int step) {
        Value* from = std::exchange(rest, rounded_down(end, step));
        emit_run(from, rest, step, [&](Value* column) {
          for (int first = 0; first < step; first += lanes_)
            emit_vector(emit_.CreateAdd(column, emit_.getInt64(first)), nullptr,
                        parts[first / lanes_]);
        });
      };
      const int all_lanes = static_cast<int>(parts.size()) * lanes_;
      if (all_lanes > ir::reduction_lanes) run(all_lanes);
      run(ir::reduction_lanes);
    }
    if (unrolls_tail()) {
      for (std::int64_t p = 0; p < used_vectors(); ++p) {
        Value* column = emit_.CreateAdd(rest, emit_.getInt64(p * lanes_));
        emit_.when(emit_.CreateICmpSLT(column, end),
                   [&] { emit_vector(column, lanes_before(end, column), parts[p]); });
      }
    } else {
      emit_.when(emit_.CreateICmpSLT(rest, end), [&] { emit_rolled(rest, end, parts); });
    }
    if (whole_tile_.empty()) write_totals(parts);
  }

  /// Calls `step(column, mask)` for [start, end). A reduction must keep each iteration in its lane.
  /// So when a vector straddles two segments, it runs twice, with a mask for each segment.
  template <class Step>
  void emit_in_own_lanes(Value* start, Value* end, const Step& step) {
    Value* head = rounded_down(emit_.CreateAdd(start, emit_.getInt64(lanes_ - 1)), lanes_);
    const auto partial = [&](Value* from, Value* to) {
      Value* column = rounded_down(from, lanes_);
      step(column, emit_.CreateXor(lanes_before(to, column), lanes_before(from, column)));
    };
    emit_between_ends(start, emit_.smin(head, end), end, partial,
                      [&](Value* column) { step(column, nullptr); });
  }

  /// Goes a vector at a time, with the accumulators in an array that it can index.
  void emit_rolled(Value* from, Value* end, const std::vector<Variables>& parts) {
    Variables arrays;
    for (const AllocaInst* first : parts.front()) {
      arrays.push_back(emit_.variable(llvm::ArrayType::get(stored_type(first), parts.size())));
    }
    const auto exchange = [&](Value* part, const Variables& registers, bool to_array) {
      for (std::size_t r = 0; r < arrays.size(); ++r) {
        const ir::Type type = kernel_.reductions[r].type;
        llvm::Type* stored = stored_type(registers[r]);
        Value* cell = emit_.CreateInBoundsGEP(stored, arrays[r], part);
        if (to_array) {
          emit_.CreateStore(emit_.to_stored(emit_.read(registers[r]), type), cell);
        } else {
          emit_.CreateStore(emit_.from_stored(emit_.CreateLoad(stored, cell), type), registers[r]);
        }
      }
    };
    const auto step = [&](Value* column, Value* mask) {
      Value* part = emit_.CreateUDiv(emit_.CreateAnd(column, ir::reduction_lanes - 1),
                                     emit_.getInt64(lanes_));
      exchange(part, parts.front(), false);
      emit_vector(column, mask, parts.front());
      exchange(part, parts.front(), true);
    };

    for (std::size_t p = 0; p < parts.size(); ++p) exchange(emit_.getInt64(p), parts[p], true);
    if (is_cut()) {
      for_each_segment(from, end,
                       [&](Value* start, Value* stop) { emit_in_own_lanes(start, stop, step); });
    } else {
      Value* whole = rounded_down(end, lanes_);
      emit_run(from, whole, lanes_, [&](Value* column) { step(column, nullptr); });
      if (lanes_ > 1)
        emit_.when(emit_.CreateICmpSLT(whole, end), [&] { step(whole, short_vector(end, whole)); });
    }
    for (std::size_t p = 0; p < parts.size(); ++p) exchange(emit_.getInt64(p), parts[p], false);
  }

  llvm::Type* stored_type(const AllocaInst* accumulator) {
    llvm::Type* type = accumulator->getAllocatedType();
    return type->isIntOrIntVectorTy(1) ? type->getWithNewBitWidth(8) : type;
  }

  Partials read_all(const Variables& variables) {
    Partials values;
    for (AllocaInst* variable : variables) values.push_back(emit_.read(variable));
    return values;
  }

  void write_totals(const std::vector<Variables>& parts) {
    std::vector<Partials> vectors;
    vectors.reserve(parts.size());
    for (const Variables& part : parts) vectors.push_back(read_all(part));
    const Partials total = emit_block_total(emit_, kernel_, std::move(vectors));
    if (kernel_.scan != ir::Scan::None) {
      Partials before = read_all(before_block_);
      emit_combine(emit_, kernel_, before, total);
      for (std::size_t r = 0; r < before.size(); ++r)
        emit_.CreateStore(before[r], before_block_[r]);
      return;
    }
    Value* totals = emit_.read(totals_);
    for (std::size_t r = 0; r < total.size(); ++r) {
      emit_.store_value(total[r],
                        emit_.CreateConstGEP1_64(emit_.getInt64Ty(), totals, r * blocks_per_call),
                        kernel_.reductions[r].type);
    }
    emit_.CreateStore(emit_.CreateConstGEP1_64(emit_.getInt64Ty(), totals, 1), totals_);
  }

  Emitter emit_;
  llvm::Function* function_;
  const ir::Kernel& kernel_;
  const CodePlan& plan_;
  BodyContext context_;
  int lanes_;                          // along the last dimension
  std::vector<Variables> whole_tile_;  // while reductions are emitted in any order
  Variables before_block_;             // of a scan
  llvm::SmallVector<Value*> lo_;
  llvm::SmallVector<Value*> extents_;
  llvm::SmallVector<Value*> indices_;
  AllocaInst* totals_ = nullptr;  // where the next block's go
};

}  // namespace

llvm::Function* emit_kernel(llvm::Module& module, const CodeSpec& spec) {
  return KernelEmitter(module, llvm::PointerType::getUnqual(module.getContext()), spec).run();
}

}  // namespace sennit::backend::cpu

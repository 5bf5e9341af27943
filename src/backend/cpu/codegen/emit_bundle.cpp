#include "backend/cpu/codegen/emit_bundle.hpp"

#include <algorithm>

#include "support/memory.hpp"

namespace sennit::backend::cpu {

Bundle::Bundle(const ir::Kernel& kernel, const CodePlan& plan, Id leader)
    : type_(kernel.body[leader].type),
      lanes_(plan.lanes),
      streams_(plan.accesses[leader].streams_bundle) {
  std::ranges::copy_if(plan.bundled, std::back_inserter(members_),
                       [&](const Bundled& member) { return member.leader == leader; });
  std::ranges::sort(members_, {}, &Bundled::offset);
}

Value* Bundle::vector_at(Emitter& emit, Value* address, int offset) const {
  llvm::Type* element = emit.stored_type(type_);
  return emit.CreateAlignedLoad(Emitter::widened(element, lanes_),
                                emit.CreateGEP(element, address, emit.getInt64(offset)),
                                llvm::Align(ir::size_of(type_)));
}

/// Only the carry's last lanes matter: those that come just before the last member's vector.
void Bundle::prime(Emitter& emit, Value* address) {
  const int needed = members_.back().offset - members_.front().offset;
  llvm::SmallVector<int> picks;
  for (int k = 0; k < lanes_; ++k) picks.push_back((k + needed) % lanes_);
  Value* before =
      emit.CreateShuffleVector(vector_at(emit, address, members_.front().offset), picks);
  carry_ = emit.variable(before);
}

void Bundle::load(Emitter& emit, Value* address, std::vector<Value*>& values) const {
  const int stride = members_.front().stride;
  const int last_start =
      members_.back().offset + (stride - 1) * (lanes_ - 1);  // so that nothing past the end is read
  llvm::SmallVector<Value*> vectors;
  const int first = is_carried() ? last_start - lanes_ : members_.front().offset;
  for (int start = first; start < last_start; start += lanes_)
    vectors.push_back(is_carried() ? emit.read(carry_) : vector_at(emit, address, start));
  const int last_place = static_cast<int>(vectors.size()) * lanes_;
  vectors.push_back(vector_at(emit, address, last_start));
  if (is_carried()) emit.CreateStore(vectors.back(), carry_);

  Value* all = vectors.size() > 1 ? llvm::concatenateVectors(emit, vectors) : vectors[0];
  for (const Bundled& member : members_) {
    llvm::SmallVector<int> picks;
    for (int lane = 0; lane < lanes_; ++lane) {
      const int element = member.offset + lane * stride;
      picks.push_back(element - first < last_place ? element - first
                                                   : last_place + element - last_start);
    }
    values[member.instr] = emit.from_stored(emit.CreateShuffleVector(all, picks), type_);
  }
}

void Bundle::store(Emitter& emit, Value* address, const std::vector<Value*>& values) const {
  llvm::SmallVector<Value*> vectors;
  for (const Bundled& member : members_)
    vectors.push_back(emit.to_stored(values[member.instr], type_));
  Value* woven = emit.CreateShuffleVector(llvm::concatenateVectors(emit, vectors),
                                          llvm::createInterleaveMask(lanes_, vectors.size()));
  llvm::StoreInst* store = emit.CreateAlignedStore(
      woven,
      emit.CreateGEP(emit.stored_type(type_), address, emit.getInt64(members_.front().offset)),
      llvm::Align(ir::size_of(type_)));
  if (streams_) emit.bypass_cache(store, cache_line_bytes);
}

std::map<Id, Bundle> bundles_of(const ir::Kernel& kernel, const CodePlan& plan) {
  std::map<Id, Bundle> bundles;
  for (const Bundled& member : plan.bundled)
    bundles.try_emplace(member.leader, kernel, plan, member.leader);
  return bundles;
}

}  // namespace sennit::backend::cpu

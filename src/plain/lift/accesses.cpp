#include "plain/lift/accesses.hpp"

#include <llvm/Analysis/ValueTracking.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/PatternMatch.h>

#include "plain/lift/untranslatable.hpp"

namespace sennit::plain {

using llvm::dyn_cast;
using llvm::isa;

namespace {

constexpr std::int64_t most_local_bytes = 32 << 10;

bool is_truth_value(const llvm::Value* value) {
  using namespace llvm::PatternMatch;
  const auto* extended = dyn_cast<llvm::ZExtInst>(value);
  return extended ? extended->getSrcTy()->isIntegerTy(1)
                  : value->getType()->isIntegerTy() && match(value, m_CombineOr(m_Zero(), m_One()));
}

bool takes_as_unsigned(const llvm::User* user) {
  const auto* test = dyn_cast<llvm::ICmpInst>(user);
  const auto* extreme = dyn_cast<llvm::MinMaxIntrinsic>(user);
  return test ? test->isUnsigned() : extreme ? !extreme->isSigned() : isa<llvm::ZExtInst>(user);
}

}  // namespace

Accesses::Accesses(ir::Kernel& raw, llvm::Function& body, const Loop& loop, Uniforms& uniforms,
                   Values& values, Pointers& pointers, OwnViews* own)
    : raw_(raw),
      body_(body),
      loop_(loop),
      uniforms_(uniforms),
      values_(values),
      pointers_(pointers),
      own_(own) {
  for (std::size_t r = 0; own && r < own->reductions.size(); ++r)
    parts_.push_back({own->offsets[r], own->reductions[r].type, false});
  if (!own) find_parts(body);
  for (const Part& part : parts_) {
    const Type type = part.accumulator_type();
    out_.add(ir::make(Kind::Accumulator, type, {}, raw.reductions.size()));
    raw.reductions.push_back(own ? own->reductions[raw.reductions.size()]
                                 : ir::Reduction{ir::Combine::Custom, type});
  }
  for (llvm::Instruction& instr : llvm::instructions(body)) {
    llvm::Value* address = llvm::getLoadStorePointerOperand(&instr);
    if (!address || uniforms.contains(&instr)) continue;
    for (llvm::Value* root : pointers.roots_of(address)) {
      if (llvm::Value* local = local_of(root))
        declare_local(local, type_of(llvm::getLoadStoreType(&instr)));
    }
  }
}

void Accesses::find_parts(llvm::Function& body) {
  std::map<std::int64_t, Part> found;
  std::set<std::int64_t> unsigned_parts;
  for (llvm::Instruction& instr : llvm::instructions(body)) {
    llvm::Value* address = llvm::getLoadStorePointerOperand(&instr);
    if (!address) continue;
    const auto [base, offset] = split_address(address, body.getDataLayout());
    if (base != body.getArg(value_argument)) continue;
    const Type type = type_of(llvm::getLoadStoreType(&instr));
    Part& part =
        found.try_emplace(offset, Part{offset, type, ir::is_integer(type), false}).first->second;
    if (part.type != type) refuse("it uses its accumulator as several types");
    part.is_read = part.is_read || isa<llvm::LoadInst>(instr);
    if (llvm::any_of(instr.users(), takes_as_unsigned)) unsigned_parts.insert(offset);
    if (auto* store = dyn_cast<llvm::StoreInst>(&instr))
      part.is_truth_value = part.is_truth_value && is_truth_value(store->getValueOperand());
  }
  std::int64_t end = 0;
  for (const auto& [offset, part] : found) {
    if (offset < end) refuse("it uses its accumulator as several types");
    end = offset + ir::size_of(part.type);
    parts_.push_back(part);
    if (unsigned_parts.contains(offset)) parts_.back().type = unsigned_type(part.type);
  }
  if (std::ssize(parts_) > detail::max_reductions / 2) refuse("its accumulator is too large");
}

llvm::Value* Accesses::local_of(llvm::Value* root) {
  if (isa<llvm::AllocaInst>(root)) return root;
  const bool is_scratch =
      loop_.scratch_bytes > 0 && uniforms_.contains(root) &&
      uniforms_.value_in(uniforms_.slot_of(root)) - scratch_address <= loop_.scratch_bytes;
  return is_scratch ? &body_ : nullptr;
}

void Accesses::declare_local(llvm::Value* root, Type type) {
  if (const auto found = locals_.find(root); found != locals_.end()) {
    if (ir::size_of(out_[found->second].type) == ir::size_of(type)) return;
    refuse("a local array, or its scratch, holds elements of several sizes");
  }
  auto bytes = static_cast<std::int64_t>(loop_.scratch_bytes);
  if (const auto* local = dyn_cast<llvm::AllocaInst>(root)) {
    if (!local->isStaticAlloca()) refuse("it has a local array of variable length");
    bytes = static_cast<std::int64_t>(
        local->getAllocationSize(body_.getDataLayout()).value_or(llvm::TypeSize::getZero()));
  }
  if (bytes > most_local_bytes) refuse("a local array, or its scratch, is too large");
  Instr array = ir::make(Kind::Var, type, {}, std::max<std::int64_t>(bytes / ir::size_of(type), 1));
  array.is_uninitialised = true;
  locals_[root] = out_.add(array);
}

int Accesses::view_of(const Target& target, Type type) {
  const auto only_adds = [&](const Offset::Term& term) {
    return term.scale > 0 && term.source && values_.is_not_negative(term.source);
  };
  const ViewSource source{
      uniforms_.slot_of(target.root), type,
      target.offset.constant >= 0 && llvm::all_of(target.offset.terms, only_adds)};
  const auto place = std::ranges::find(views_, source) - views_.begin();
  if (place == std::ssize(views_)) {
    views_.push_back(source);
    raw_.views.push_back({.type = type, .rank = 1, .unit_stride = true});
  }
  return static_cast<int>(place);
}

Instr Accesses::element_of(const Target& target, Type type) {
  const int size = ir::size_of(type);
  if (target.root == body_.getArg(value_argument)) {
    const auto part = std::ranges::find(parts_, target.offset.constant, &Part::offset);
    if (!target.offset.terms.empty() || part == parts_.end() || ir::size_of(part->type) != size ||
        ir::is_float(part->type) != ir::is_float(type))
      refuse("it indexes its accumulator by data");
    return ir::make(Kind::Accumulator, type, {raw_.rank + static_cast<Id>(part - parts_.begin())});
  }
  if (llvm::Value* local = local_of(target.root)) {
    Offset offset = target.offset;
    if (local != target.root) {
      offset.constant += static_cast<std::int64_t>(
          uniforms_.require_same(uniforms_.slot_of(target.root)) - scratch_address);
    }
    if (!locals_.contains(local)) refuse("it has an atomic on a local");
    const Id array = locals_[local];
    return ir::make(Kind::Read, out_[array].type, {array, pointers_.index_of(offset, size)});
  }
  if (own_) return own_->element_of(target, type);
  if (!uniforms_.contains(target.root)) refuse("it indexes its own indices");
  const int view = view_of(target, type);
  Id index = pointers_.index_of(target.offset, size);
  if (!views_[view].starts_at_root)
    index = out_.apply(Op::Add, {index, values_.number({.view = view})});
  return ir::make(Kind::Load, type, {index}, view);
}

void Accesses::each_target(llvm::Value* pointer, detail::FunctionRef<void(const Target&)> use) {
  for (const Target& target : pointers_.of(pointer)) {
    if (isa<llvm::ConstantPointerNull>(target.root) && target.condition != ir::none) continue;
    if (target.condition != ir::none) out_.add(ir::make(Kind::If, Type::Bool, {target.condition}));
    use(target);
    if (target.condition != ir::none) out_.add(ir::make(Kind::End));
  }
}

/// A Kokkos without threads makes its atomics of volatile accesses. Any others may be a wait.
void Accesses::check_order(llvm::Instruction& instr) const {
  llvm::Value* address = llvm::getLoadStorePointerOperand(&instr);
  const int size = ir::size_of(type_of(llvm::getLoadStoreType(&instr)));
  for (const Target& target : pointers_.of(address)) {
    if (llvm::getLoadStoreAlignment(&instr) < size && !target.offset.is_multiple_of(size))
      refuse("its elements are not aligned");
  }
  if (!instr.isVolatile() || llvm::getUnderlyingObject(address) == body_.getArg(value_argument))
    return;
  const auto stores_there = [&](const llvm::User* user) {
    return isa<llvm::StoreInst>(user) && llvm::getLoadStorePointerOperand(user) == address;
  };
  if (loop_.threads > 1 || llvm::none_of(address->users(), stores_there))
    refuse("it uses volatile memory");
}

Id Accesses::load(llvm::LoadInst& instr) {
  const Type type = type_of(instr.getType());
  if (instr.isAtomic()) return atomic(instr, ir::AtomicOp::Load, out_.constant(type, 0));
  check_order(instr);
  const auto read = [&](const Target& target) {
    const Instr element = element_of(target, type);
    if (element.kind == Kind::Accumulator) return out_.cast(type, copy_of(out_, element.args[0]));
    return emit_bitcast(out_, out_.add(element), type);
  };
  if (const Targets targets = pointers_.of(instr.getPointerOperand()); targets.size() == 1)
    return read(targets.front());
  const Id result = out_.constant(type, 0);
  each_target(instr.getPointerOperand(),
              [&](const Target& target) { out_.assign(result, read(target)); });
  return result;
}

void Accesses::store(llvm::StoreInst& instr) {
  if (instr.getValueOperand()->getType()->isPointerTy()) refuse("it stores a pointer");
  const Id value = values_.of(instr.getValueOperand());
  if (instr.isAtomic()) {
    atomic(instr, ir::AtomicOp::Exchange, value);
    return;
  }
  check_order(instr);
  each_target(instr.getPointerOperand(), [&](const Target& target) {
    const Instr element = element_of(target, out_[value].type);
    const Id place = element.args[0];
    if (element.kind == Kind::Load) {
      out_.store(element.imm, element.operands(), value);
    } else if (element.kind == Kind::Read) {
      out_.add(ir::make(Kind::Assign, element.type,
                        {place, emit_bitcast(out_, value, element.type), element.args[1]}));
    } else if (ir::size_of(out_[place].type) > ir::size_of(out_[value].type)) {
      out_.assign(place, values_.wide(instr.getValueOperand()));
    } else if (out_[place].type != Type::Bool) {
      out_.assign(place, out_.cast(out_[place].type, value));
    } else if (!is_truth_value(instr.getValueOperand())) {
      refuse("it uses its accumulator as several types");
    } else {
      out_.assign(place, out_.cast(Type::Bool, value));
    }
  });
}

Id Accesses::atomic(llvm::Instruction& instr, ir::AtomicOp op, Id value, Id expected) {
  const bool commutes = op != ir::AtomicOp::Exchange && op != ir::AtomicOp::CompareExchange;
  if (loop_.threads == 1 && (!commutes || !instr.use_empty()))
    refuse("the order of its atomics shows, and on one thread that is fixed");
  const Targets targets = pointers_.of(instr.getOperand(isa<llvm::StoreInst>(instr) ? 1 : 0));
  const Instr element = element_of(targets.front(), out_[value].type);
  if (targets.size() > 1 || element.kind != Kind::Load)
    refuse("it has an atomic on a local, or on one of several arrays");
  const Id id = out_.atomic(op, element.imm, element.operands(), value);
  if (expected != ir::none) raw_.body[id].args[1] = expected;
  return id;
}

Id Accesses::update(llvm::AtomicRMWInst& instr) {
  using Rmw = llvm::AtomicRMWInst;
  const Id value = values_.of(instr.getValOperand());
  const Type type = out_[value].type;
  if (llvm::isAcquireOrStronger(instr.getOrdering()) && !instr.use_empty() &&
      instr.getOperation() == Rmw::Xchg)
    refuse("it takes a lock");
  switch (instr.getOperation()) {
    case Rmw::Add:
    case Rmw::FAdd: return atomic(instr, ir::AtomicOp::Add, value);
    case Rmw::Sub:
    case Rmw::FSub: return atomic(instr, ir::AtomicOp::Add, out_.apply(Op::Neg, {value}));
    case Rmw::And: return atomic(instr, ir::AtomicOp::And, value);
    case Rmw::Or: return atomic(instr, ir::AtomicOp::Or, value);
    case Rmw::Xor: return atomic(instr, ir::AtomicOp::Xor, value);
    case Rmw::Min: return atomic(instr, ir::AtomicOp::Min, value);
    case Rmw::Max: return atomic(instr, ir::AtomicOp::Max, value);
    case Rmw::Xchg: return atomic(instr, ir::AtomicOp::Exchange, value);
    case Rmw::UMin:
    case Rmw::UMax:
      return out_.cast(
          type,
          atomic(instr, instr.getOperation() == Rmw::UMin ? ir::AtomicOp::Min : ir::AtomicOp::Max,
                 out_.cast(unsigned_type(type), value)));
    default: refuse("it has the atomic " + Rmw::getOperationName(instr.getOperation()).str());
  }
}

bool Accesses::translate(llvm::Instruction& instr) {
  if (auto* read = dyn_cast<llvm::LoadInst>(&instr)) {
    const auto [base, offset] = split_address(read->getPointerOperand(), body_.getDataLayout());
    if (base == body_.getArg(indices_argument) && read->getType()->isIntegerTy(64)) {
      values_.define_index(read, static_cast<int>(offset / sizeof(std::int64_t)));
    } else if (!read->getType()->isPointerTy()) {
      values_.define(read, load(*read));
    }
  } else if (auto* write = dyn_cast<llvm::StoreInst>(&instr)) {
    store(*write);
  } else if (auto* change = dyn_cast<llvm::AtomicRMWInst>(&instr)) {
    values_.define(change, update(*change));
  } else if (auto* swap = dyn_cast<llvm::AtomicCmpXchgInst>(&instr)) {
    values_.define(
        swap, atomic(instr, ir::AtomicOp::CompareExchange, values_.of(swap->getNewValOperand()),
                     values_.of(swap->getCompareOperand())));
  } else if (auto* part = dyn_cast<llvm::ExtractValueInst>(&instr);
             part && isa<llvm::AtomicCmpXchgInst>(part->getAggregateOperand())) {
    const Id old = values_.of(part->getAggregateOperand());
    const Id expected = out_[old].args[1];
    values_.define(part, part->getIndices()[0] == 0 ? old : out_.apply(Op::Eq, {old, expected}));
  } else {
    return false;
  }
  return true;
}

}  // namespace sennit::plain

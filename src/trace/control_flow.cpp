// The tracer's branches and loops.
#include <algorithm>

#include "trace/arms.hpp"
#include "trace/tracer.hpp"

namespace sennit::trace {

Id Tracer::open(const Instr& construct) {
  check_not_abandoned();
  open_.push_back({static_cast<int>(scope_is_open_.size()), construct.kind, trace_.raw.size()});
  scope_is_open_.push_back(true);
  return emit(construct);
}

void Tracer::close(Kind closer) {
  check_not_abandoned();
  scope_is_open_[open_.back().scope] = false;
  open_.pop_back();
  if (closer == Kind::Else) {
    open(ir::make(Kind::Else));
  } else {
    emit(ir::make(Kind::End));
  }
}

void Tracer::check_not_abandoned() const {
  if (abandoned_) {
    fail(*source_,
         "a C++ break or return left a serial loop, whose body runs only once on the host; write "
         "break_if(cond) or return_if(cond)");
  }
}

bool Tracer::enter_arm(Id construct) {
  if (!arms_) return true;
  const bool is_called = arms_->enter(trace_, construct);
  scope_of_.resize(trace_.raw.body.size(), open_.back().scope);
  return is_called;
}

bool Tracer::leave_arm() {
  if (!arms_) return false;
  check_not_abandoned();
  const bool is_called_again = arms_->leave(trace_);
  scope_of_.resize(trace_.raw.body.size());
  return is_called_again;
}

void Tracer::call_arm(Id construct, detail::FunctionRef<void()> body) {
  for (bool is_called = enter_arm(construct); is_called; is_called = leave_arm()) body();
}

bool Tracer::has_effect_since(Id construct) const {
  return std::ranges::any_of(std::span(trace_.raw.body).subspan(construct),
                             [&](const Instr& instr) {
                               return ir::has_effect(instr.kind) || ir::is_exit(instr.kind) ||
                                      (instr.kind == Kind::Assign && instr.args[0] < construct);
                             });
}

void Tracer::branch(Operand condition, detail::FunctionRef<void()> then,
                    const detail::FunctionRef<void()>* otherwise, bool may_do_nothing) {
  const Id construct = open(ir::make(Kind::If, Type::Bool, {value_of(condition, Type::Bool)}));
  call_arm(construct, then);
  if (otherwise) {
    close(Kind::Else);
    call_arm(open_.back().construct, *otherwise);
  }
  close(Kind::End);
  if (!may_do_nothing && !has_effect_since(construct)) {
    fail(
        *source_,
        "an if_ records nothing: its lambda must assign to an element or to a Val declared outside "
        "it (capture with [&]). A C++ return there leaves only the lambda; write return_if(cond)");
  }
}

void Tracer::block(detail::FunctionRef<void()> body) {
  open(ir::make(Kind::Block));
  body();
  close(Kind::End);
}

/// Whether the loop has a way out besides `test`, or changes something that `test` depends on.
bool Tracer::can_end(Id loop, Id test) const {
  const std::span<const Instr> body = trace_.raw.body;
  const auto changed_in_loop = [&](const Instr& reader) {
    if (reader.kind == Kind::Atomic) return true;
    return std::ranges::any_of(body.subspan(loop), [&](const Instr& writer) {
      if (writer.kind == Kind::Assign && writer.args[0] < loop) {
        return std::ranges::count(reader.operands(), writer.args[0]) > 0;
      }
      return ir::writes(writer.kind) && reader.kind == Kind::Load &&
             trace_.views[writer.imm].storage->overlaps(*trace_.views[reader.imm].storage);
    });
  };
  if (std::ranges::any_of(body.subspan(loop, test - loop), changed_in_loop)) return true;

  std::vector<Kind> inside;
  for (Id id = loop + 1; id < trace_.raw.size(); ++id) {
    const Kind kind = body[id].kind;
    if (ir::opens(kind)) inside.push_back(kind);
    if (kind == Kind::End) inside.pop_back();
    if (kind == Kind::Return && std::ranges::count(inside, Kind::Block) == 0) return true;
    if (kind == Kind::Break && id != test && std::ranges::none_of(inside, ir::is_loop)) return true;
  }
  return false;
}

void Tracer::loop(detail::FunctionRef<Operand()> condition, detail::FunctionRef<void()> body) {
  const Id construct = open(ir::make(Kind::Loop));
  Id test = none;
  call_arm(construct, [&] {
    const Operand holds = condition();
    const auto fails = static_cast<Id>(apply(Op::Not, Type::Bool, {&holds, 1}).id);
    test = emit(ir::make(Kind::Break, Type::Bool, {fails}));
    call_arm(test, body);
  });
  check_not_abandoned();
  const bool ends = can_end(construct, test);
  close(Kind::End);
  if (!ends) {
    fail(*source_,
         "a while_ can never end: its body changes nothing that its condition reads, and has no "
         "break_if. Make the counter a Val, and compute the condition inside its lambda");
  }
}

/// Its body is a Block, which is what an exit there leaves.
void Tracer::inner_loop(Operand lo, Operand hi, detail::FunctionRef<void(Ref, Ref)> body) {
  const Id loop =
      open(ir::make(Kind::For, Type::I64, {value_of(lo, Type::I64), value_of(hi, Type::I64)},
                    ir::inner_in_any_order));
  const Id outer = std::exchange(inner_loop_, loop);
  const Id lane = emit(ir::make(Kind::Lane, Type::I64, {loop}));
  open(ir::make(Kind::Block));
  call_arm(loop, [&] {
    body(ref_to(emit(ir::make_apply(Op::Cast, Type::I64, Type::I64, {loop}))), ref_to(lane));
  });
  close(Kind::End);
  close(Kind::End);
  inner_loop_ = outer;
}

void Tracer::exit(detail::Exit exit, Operand condition) {
  const auto around = std::ranges::find_if(open_.rbegin(), open_.rend(), [](const OpenScope& open) {
    return ir::is_loop(open.kind) || open.kind == Kind::Block;
  });
  Kind kind = Kind::Return;
  if (exit != detail::Exit::Return && ir::is_loop(around->kind)) {
    kind = exit == detail::Exit::Break ? Kind::Break : Kind::Continue;
  } else if (exit == detail::Exit::Break ||
             (exit == detail::Exit::Continue && inner_loop_ == none)) {
    fail(*source_, "{} is not inside a serial or while_; to end the iteration, write return_if",
         exit == detail::Exit::Break ? "break_if" : "continue_if");
  }
  emit(ir::make(kind, Type::Bool, {value_of(condition, Type::Bool)}));
  if (arms_ && kind == Kind::Return && inner_loop_ == none) arms_->note_return();
}

Ref Tracer::begin_serial(Operand lo, Operand hi) {
  return ref_to(
      open(ir::make(Kind::For, Type::I64, {value_of(lo, Type::I64), value_of(hi, Type::I64)})));
}

bool Tracer::next_serial() {
  if (open_.back().kind != Kind::For) return false;
  return std::exchange(open_.back().was_entered, true) ? leave_arm()
                                                       : enter_arm(open_.back().construct);
}

void Tracer::end_serial() {
  abandoned_ = abandoned_ || open_.back().kind != Kind::For;
  close(Kind::End);
}

}  // namespace sennit::trace

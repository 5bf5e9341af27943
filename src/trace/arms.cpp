#include "trace/arms.hpp"

#include <algorithm>

namespace sennit::trace {
namespace {

/// Of a loop's bound that is a host number.
std::optional<std::int64_t> host_bound(const Trace& trace, Id id) {
  const std::vector<Instr>& body = trace.raw.body;
  while (body[id].kind == Kind::Apply && body[id].op == Op::Cast) id = body[id].args[0];
  if (body[id].kind != Kind::Number) return {};
  return static_cast<std::int64_t>(trace.numbers[body[id].imm]);
}

template <class T>
void append_part(std::vector<T>& to, const std::vector<T>& from, std::size_t end) {
  for (std::size_t k = to.size(); k < end; ++k) to.push_back(from[k]);
}

}  // namespace

TracePosition::TracePosition(const Trace& trace)
    : instrs(trace.raw.size()),
      numbers(trace.numbers.size()),
      views(trace.views.size()),
      texts(trace.raw.texts.size()),
      messages(trace.raw.messages.size()) {}

bool ArmSurvey::enter(Trace& trace, Id construct) {
  const Instr& instr = trace.raw.body[construct];
  // A while_ is two arms: all of it, which runs at least once, and what follows its test.
  Arm arm{.begin = TracePosition(trace),
          .end = TracePosition(trace),
          .kind = instr.kind,
          .depth = static_cast<int>(open_.size()),
          .may_be_skipped = instr.kind != Kind::Loop,
          .may_repeat = ir::is_loop(instr.kind)};
  if (instr.kind == Kind::For) {
    const auto lo = host_bound(trace, instr.args[0]), hi = host_bound(trace, instr.args[1]);
    arm.may_be_skipped = !lo || !hi || *hi <= *lo;
    arm.may_repeat = !lo || !hi || (*hi > *lo && *hi - 1 > *lo);
  }
  open_.push_back({arms.size(), CapturedVariables(code_)});
  arms.push_back(arm);
  return true;
}

bool ArmSurvey::leave(Trace& trace) {
  Arm& arm = arms[open_.back().arm];
  arm.end = TracePosition(trace);
  const auto leaves_early = [](const Instr& instr) { return ir::is_exit(instr.kind); };
  if (arm.kind == Kind::For)
    arm.may_be_skipped |=
        std::ranges::any_of(std::span(trace.raw.body).subspan(arm.begin.instrs), leaves_early);
  sets_in_arm_ |= arm.may_be_skipped && open_.back().before.have_changed();
  open_.pop_back();
  return false;
}

bool ArmTrial::enter(Trace& trace, Id /*construct*/) {
  const auto begin_of = [](const Arm& arm) { return arm.begin.instrs; };
  const auto arm = std::ranges::lower_bound(arms_, trace.raw.size(), {}, begin_of);
  if (arm == arms_.end() || begin_of(*arm) != trace.raw.size()) fail("the traces differ");
  if (const int calls = calls_(arm - arms_.begin()); calls > 0) {
    open_.push_back({TracePosition(trace), calls});
    return true;
  }
  append_part(trace.raw.body, original_.raw.body, arm->end.instrs);
  append_part(trace.numbers, original_.numbers, arm->end.numbers);
  append_part(trace.raw.texts, original_.raw.texts, arm->end.texts);
  append_part(trace.raw.messages, original_.raw.messages, arm->end.messages);
  append_part(trace.raw.views, original_.raw.views, arm->end.views);
  for (std::size_t v = trace.views.size(); v < arm->end.views; ++v) {
    const auto& [storage, layout] = original_.views[v];
    trace.views.push_back({detail::StorageRef(storage.get()), layout});
  }
  return false;
}

bool ArmTrial::leave(Trace& trace) {
  if (--open_.back().calls_left == 0) {
    open_.pop_back();
    return false;
  }
  const TracePosition& begin = open_.back().begin;
  trace.raw.body.resize(begin.instrs);
  trace.numbers.resize(begin.numbers);
  trace.raw.texts.resize(begin.texts);
  trace.raw.messages.resize(begin.messages);
  trace.raw.views.resize(begin.views);
  while (trace.views.size() > begin.views) trace.views.pop_back();
  return true;
}

}  // namespace sennit::trace

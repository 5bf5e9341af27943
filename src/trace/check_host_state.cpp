#include <algorithm>

#include "trace/arms.hpp"

namespace sennit::trace {
namespace {

/// A body with more arms has them skipped in this many groups, so the check stays linear.
constexpr std::size_t max_trials = 64;
constexpr int max_depth_skipped = 4;

/// Tracing an arm may mark an instruction before it, so marks are left out. So are messages, which
/// are numbered by first use.
bool is_same_instr(const Instr& a, const Instr& b) {
  return a.kind == b.kind && a.type == b.type && a.args == b.args && a.atomic == b.atomic &&
         (a.kind != Kind::Apply || a.op == b.op) &&
         (a.kind == Kind::For || ir::is_check(a.kind) || a.imm == b.imm);
}

bool is_same_view(const TracedView& a, const TracedView& b) {
  return a.layout == b.layout && a.storage->is_same_memory(*b.storage);
}

bool is_same_trace(const Trace& a, const Trace& b) {
  return a.numbers == b.numbers && a.raw.texts == b.raw.texts && a.raw.messages == b.raw.messages &&
         std::ranges::equal(a.raw.body, b.raw.body, is_same_instr) &&
         std::ranges::equal(a.views, b.views, is_same_view);
}

}  // namespace

void refuse_host_state_in_arm(const Source& source) {
  fail(source,
       "host state changes inside an if_, serial, while_ or inner loop, or after a return_if. That "
       "code runs once, to be traced, whatever the data: make the variable a Val, or to read it "
       "after the loop, a Variable or a reduction");
}

void check_host_state(Tracer& spare, const Source& source, const Trace& original,
                      detail::LoopBody body, const detail::HostCode& code) {
  const auto gives_the_same = [&](Arms& arms) {
    try {
      Trace& trace = spare.trace(source, original.raw.rank, original.raw.reductions, body, &arms);
      const bool is_same = is_same_trace(trace, original);
      trace.views.clear();
      return is_same;
    } catch (const std::exception&) {
      return false;
    }
  };

  constexpr int plain_calls = 12;  // since a random choice among few values often comes out alike
  const CapturedVariables before(code);
  ArmSurvey survey(code);
  bool repeats = gives_the_same(survey);
  if (survey.sets_captured_variable()) refuse_host_state_in_arm(source);
  for (int call = 1; repeats && call < plain_calls; ++call) {
    ArmSurvey again(code);
    repeats = gives_the_same(again);
  }
  if (!repeats || before.have_changed()) {
    fail(source,
         "host state changes in the body, as it does with rand() or a counter. A body is traced, "
         "and not called for each index: draw with Random, count with a reduction or an atomic, "
         "and change host variables outside the loop");
  }

  const std::vector<Arm>& arms = survey.arms;
  const auto try_calls = [&](const auto& calls) {
    std::size_t usual = 0;
    while (usual < arms.size() && calls(usual) == 1) ++usual;
    if (usual == arms.size()) return;
    ArmTrial trial(original, arms, calls);
    if (!gives_the_same(trial)) refuse_host_state_in_arm(source);
  };
  try_calls([&](std::size_t k) { return arms[k].may_repeat ? 2 : 1; });
  // One arm at a time, since only another arm may read what it sets.
  for (std::size_t group = 0; group < std::min(arms.size(), max_trials); ++group)
    try_calls(
        [&](std::size_t k) { return arms[k].may_be_skipped && k % max_trials == group ? 0 : 1; });
  // Then as if every condition were false, since several arms may set the same value.
  for (int depth = 0; depth < max_depth_skipped && arms.size() > 1; ++depth) {
    try_calls([&](std::size_t k) {
      return arms[k].may_be_skipped && arms[k].kind != Kind::Else && arms[k].depth >= depth ? 0 : 1;
    });
  }
}

}  // namespace sennit::trace

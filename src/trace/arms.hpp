// An *arm* is host code in a loop's body that the compiled loop may skip or repeat: a branch of an
// if_, or the body of a serial, a while_ or an inner loop. Tracing calls it once whatever the data,
// which is right only if it changes no host state.
#pragma once

#include <optional>
#include <vector>

#include "trace/captured_variables.hpp"
#include "trace/tracer.hpp"

namespace sennit::trace {

/// Tells a Tracer how often to call each arm.
class Arms {
 public:
  virtual ~Arms() = default;
  /// Returns whether to call the arm that `construct` begins.
  virtual bool enter(Trace& trace, Id construct) = 0;
  /// After a call of the innermost arm. Returns whether to call it again.
  virtual bool leave(Trace& trace) = 0;
  /// At a return_if, which may skip the rest of the body.
  virtual void note_return() {}
};

/// How far a trace has got.
struct TracePosition {
  explicit TracePosition(const Trace& trace);

  Id instrs;
  std::size_t numbers;
  std::size_t views;
  std::size_t texts;
  std::size_t messages;
};

struct Arm {
  TracePosition begin;
  TracePosition end;
  Kind kind;
  int depth;
  bool may_be_skipped;
  bool may_repeat;
};

/// Calls each arm once, and lists them in the order that they begin.
class ArmSurvey final : public Arms {
 public:
  explicit ArmSurvey(const detail::HostCode& code) : code_(code) {}

  bool enter(Trace& trace, Id construct) override;
  bool leave(Trace& trace) override;
  void note_return() override {
    if (!at_return_) at_return_.emplace(code_);
  }

  /// In code that may be skipped. Call it once the body has been traced.
  [[nodiscard]] bool sets_captured_variable() const {
    return sets_in_arm_ || (at_return_ && at_return_->have_changed());
  }

  std::vector<Arm> arms;

 private:
  struct Open {
    std::size_t arm;
    CapturedVariables before;
  };

  detail::HostCode code_;
  std::vector<Open> open_;
  bool sets_in_arm_ = false;
  std::optional<CapturedVariables> at_return_;
};

/// Calls some arms twice, or not at all. It leaves their instructions as `original` has them, so
/// the whole trace is the same unless an arm changes host state.
class ArmTrial final : public Arms {
 public:
  /// `calls` gives 0, 1 or 2 for an index into `arms`.
  ArmTrial(const Trace& original, const std::vector<Arm>& arms,
           detail::FunctionRef<int(std::size_t)> calls)
      : original_(original), arms_(arms), calls_(calls) {}

  /// Throws if the trace has already strayed from the original.
  bool enter(Trace& trace, Id construct) override;
  bool leave(Trace& trace) override;

 private:
  struct Open {
    TracePosition begin;
    int calls_left;
  };

  const Trace& original_;
  const std::vector<Arm>& arms_;
  detail::FunctionRef<int(std::size_t)> calls_;
  std::vector<Open> open_;
};

/// Throws if `body`, which gave `original`, changes host state in a way that one call per iteration
/// would show. It traces the body again with `spare`: as it is, and then with its arms skipped or
/// repeated.
void check_host_state(Tracer& spare, const Source& source, const Trace& original,
                      detail::LoopBody body, const detail::HostCode& code);

[[noreturn]] void refuse_host_state_in_arm(const Source& source);

}  // namespace sennit::trace

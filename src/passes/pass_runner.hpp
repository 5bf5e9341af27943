#pragma once

#include "passes/print.hpp"

namespace sennit::passes {

/// Runs one schedule's passes. After each, it dumps the schedule under SENNIT_DUMP, and verifies it
/// under that or SENNIT_VERIFY_IR.
class PassRunner {
 public:
  template <class InPhase>
  void operator()(const char* name, void (*pass)(InPhase&), InPhase& schedule) {
    pass(schedule);
    after(name, schedule);
  }

  template <class InPhase>
  void operator()(const char* name, void (*pass)(InPhase&, KernelStep&), InPhase& schedule) {
    for_each_launch<KernelStep>(schedule.steps,
                                [&](KernelStep& launch) { pass(schedule, launch); });
    after(name, schedule);
  }

  void after(const char* name, const Schedule& schedule);
  void dump(const char* name, const Schedule& schedule, const DescribeCode& code = {});

 private:
  std::string folder_;  // in the dump; empty until the first file
  int files_ = 0;
};

/// Throws an internal error unless each kernel is well formed, and fits its arguments.
void verify(const Schedule& schedule);

}  // namespace sennit::passes

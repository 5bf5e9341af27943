// The command holds no benchmarks. What needs them starts again as sennit-bench, which does.
#include <unistd.h>

#include "apps/commands.hpp"
#include "apps/plan/commands.hpp"
#include "apps/reject.hpp"

namespace sennit::app {
namespace {

[[noreturn]] void hand_over() {
  const std::filesystem::path program = beside_library("sennit-bench");
  execv(program.c_str(), program_arguments);
  reject("{} cannot be started: {}", program.string(), std::generic_category().message(errno));
}

}  // namespace

int run_bench(const BenchOptions& /*options*/, bool /*json*/) { hand_over(); }
int bench_plan(const PlanOptions& /*options*/) { hand_over(); }
bool is_workload(const std::string& /*name*/) { hand_over(); }
void tune_workload(const TuneCommand& /*command*/, const OnTuned& /*report*/) { hand_over(); }

}  // namespace sennit::app

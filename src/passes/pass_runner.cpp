#include "passes/pass_runner.hpp"

#include "ir/verify.hpp"
#include "support/files/dump.hpp"

namespace sennit::passes {

void PassRunner::after(const char* name, const Schedule& schedule) {
  dump(name, schedule);
  try {
    if (settings().verify_ir) verify(schedule);
  } catch (const Error& error) {
    fail("after the pass {}: {}", name, error.what());
  }
}

void PassRunner::dump(const char* name, const Schedule& schedule, const DescribeCode& code) {
  if (settings().dump_dir.empty()) return;
  if (folder_.empty()) folder_ = make_dump_folder();
  write_dump(fmt::format("{}/{:02}-{}.txt", folder_, files_++, name), to_string(schedule, code));
}

void verify(const Schedule& schedule) {
  for (const int buffer : buffers_used(schedule.steps))
    ensure(buffer >= 0 && buffer < std::ssize(schedule.buffers), "a step names no buffer");
  const auto expect_role = [](const auto& leaf) {
    ensure(leaf.has_role(leaf.role), "a step's role does not suit its type");
  };
  for_each_launch<KernelStep>(schedule.steps, expect_role);
  for_each_launch<CallbackStep>(schedule.steps, expect_role);
  for_each_launch<TransferStep>(schedule.steps, expect_role);
  for_each_launch<KernelStep>(schedule.steps, [](const KernelStep& launch) {
    const ir::Kernel& kernel = launch.kernel;
    const auto fits = [](const ir::ViewParam& param, const ir::ViewBinding& view) {
      return param.type == view.layout.type && param.rank == view.layout.rank &&
             (!param.unit_stride || ir::param_for(view.layout).unit_stride);
    };
    ir::verify(kernel);
    ensure(kernel.rank == launch.range.rank &&
               std::ranges::equal(kernel.views, launch.views, fits) &&
               kernel.reductions.size() == launch.results.size() &&
               kernel.sizes == std::ssize(launch.sizes) &&
               kernel.numbers == std::ssize(launch.numbers) &&
               kernel.numbers == std::ssize(launch.known),
           "a kernel does not fit its arguments");
  });
}

}  // namespace sennit::passes

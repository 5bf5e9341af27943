// sennit mpi: becomes the program, with the PMPI library preloaded.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <sennit/collective/plan.hpp>

#include "apps/commands.hpp"
#include "apps/reject.hpp"

namespace sennit::app {
namespace {

void check_plan(const std::string& path) {
  using collective::Collective;
  // The program reads it again.
  if (std::filesystem::exists(path) && !std::filesystem::is_regular_file(path))
    reject("{} is not a regular file", path);
  const auto plan = collective::Plan::load(path);
  if (plan.collective() > Collective::Broadcast && plan.collective() != Collective::Reduce)
    reject("{} is for {}, which sennit mpi leaves to MPI", path, name_of(plan.collective()));
  const collective::Report report = plan.verify();
  if (!report.right()) reject("the plan in {} is wrong: {}", path, report.errors[0].message);
  if (report.has(collective::Finding::Kind::SumOrder))
    reject("the plan in {} sums in different orders, so its ranks would get different bits", path);
}

std::string library_to_preload() {
  std::string path = std::filesystem::absolute(beside_library("libsennit_pmpi.so"));
  if (access(path.c_str(), R_OK) != 0)
    reject("{} cannot be read: {}", path, std::generic_category().message(errno));
  // LD_PRELOAD splits its list at these, and has no way to quote them.
  if (path.find_first_of(": ") == std::string::npos) return path;
  return fmt::format("/proc/{}/fd/{}", getpid(), open(path.c_str(), O_RDONLY));
}

}  // namespace

int run_mpi(const std::vector<std::string>& plans, char** program) {
  if (!program[0]) reject("name a program: mpirun -n 4 sennit mpi PROGRAM [ARG...]");
  std::string lines;
  for (const std::string& path : plans) {
    check_plan(path);
    lines += std::filesystem::absolute(path).string() + '\n';
  }
  if (!lines.empty()) setenv("SENNIT_MPI_PLANS", lines.c_str(), 1);
  // It comes last, so that a sanitizer or a profiler keeps its place.
  const char* const others = std::getenv("LD_PRELOAD");
  setenv("LD_PRELOAD", ((others ? others + std::string(":") : "") + library_to_preload()).c_str(),
         1);
  // AddressSanitizer would refuse to start behind any preloaded library.
  const char* const options = std::getenv("ASAN_OPTIONS");
  setenv("ASAN_OPTIONS", fmt::format("verify_asan_link_order=0:{}", options ? options : "").c_str(),
         1);
  std::signal(SIGXFSZ, SIG_DFL);
  execvp(program[0], program);
  if (errno == ENOENT) execv(program[0], program);  // in this folder, where mpirun looks too
  reject("{} cannot be started: {}", program[0], std::generic_category().message(errno));
}

}  // namespace sennit::app

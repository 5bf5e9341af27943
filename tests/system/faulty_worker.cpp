// Takes the place of sennit-tune-worker. Its times are made up, so that a test knows the winner: a
// config that holds $FAVOURITE is twice as fast. One that holds $FAULT_ON suffers $FAULT.
#include <sys/mman.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <map>
#include <sennit/cuda.hpp>
#include <thread>

#include "tune/worker/trials.hpp"

namespace {

using namespace sennit::tune;

std::string variable(const char* name) { return std::getenv(name) ? std::getenv(name) : ""; }

bool suffers(const std::string& config, std::string_view fault) {
  return variable("FAULT") == fault && !config.empty() &&
         config.find(variable("FAULT_ON")) != std::string::npos;
}

[[noreturn]] void hang() {
  std::signal(SIGTERM, SIG_IGN);
  std::signal(SIGINT, SIG_IGN);
  fork();  // as a compiler's own child would
  std::ofstream(variable("HUNG_FILE")) << "hung";
  for (;;) pause();
}

void say(int to, std::string_view bytes) {
  if (write(to, bytes.data(), bytes.size()) < 0) std::abort();
}

class FaultyTrials final : public Trials {
  void load(std::string_view job) override {
    std::ofstream(variable("ENVIRONMENT_FILE"))
        << variable("OMPI_COMM_WORLD_RANK") << variable("PMI_RANK") << "|"
        << access("/proc/self/fd/99", F_OK);
    if (variable("FAULT") == "slow-start")
      std::this_thread::sleep_for(std::chrono::milliseconds(2500));
    Trials::load(job);
  }

  Compiled compile(const std::string& config) override {
    if (suffers(config, "compiler-hangs")) hang();
    if (suffers(config, "compiler-throws")) sennit::fail("no such instruction");
    if (suffers(config, "compiler-floods")) say(STDERR_FILENO, std::string(1 << 24, 'x'));
    if (suffers(config, "junk")) say(worker_socket, std::string(100, 'x'));
    if (suffers(config, "half-a-reply"))
      say(worker_socket, framed(Word::Done, "whole").substr(0, 10)), hang();
    if (suffers(config, "breaks-pipe")) close(worker_socket), hang();
    if (suffers(config, "no-memory")) throw std::bad_alloc();
    if (suffers(config, "killed")) std::raise(SIGKILL);
    if (suffers(config, "hog")) {
      constexpr std::size_t bytes = std::size_t{1500} << 20;
      void* memory =
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      madvise(memory, bytes, MADV_HUGEPAGE);
      std::memset(memory, 1, bytes);
      hang();
    }
    return Trials::compile(config);
  }

  /// The probe's graph reads its first buffer, and writes the 1000 doubles of its second.
  void run(const std::string& config, std::span<std::byte*> addresses) override {
    auto* const out = reinterpret_cast<double*>(addresses[1]);
    const double last = out[999];
    if (suffers(config, "segfault")) std::raise(SIGSEGV);
    if (suffers(config, "late-segfault") && ++runs_[config] == 10) std::raise(SIGSEGV);
    if (suffers(config, "loops")) hang();
    if (suffers(config, "gpu-traps")) {
      sennit::cuda::launch("trap", {R"(extern "C" __global__ void trap() { __trap(); })", "trap"},
                           {});
      sennit::fence();
    }
    if (!suffers(config, "no-writes")) Trials::run(config, addresses);
    if (suffers(config, "nan")) out[500] = std::nan("");
    if (suffers(config, "skipped-tail")) out[999] = last;
    if (suffers(config, "stray-write")) out[1000] = 0;
    if (suffers(config, "writes-input")) *addresses[0] = std::byte{1};
  }

  double time(const Timing& timing) override {
    Trials::time({timing.config, 2});
    if (suffers(timing.config, "freak") && ++runs_[timing.config] <= 7) return 1e-6;
    const std::string favourite = variable("FAVOURITE");
    const bool is_favourite =
        !favourite.empty() && timing.config.find(favourite) != std::string::npos;
    return 1e-4 * (is_favourite ? 0.5 : 1) * (1 + 1e-4 * static_cast<double>(timing.config.size()));
  }

  std::map<std::string, int> runs_;
};

}  // namespace

int main() { FaultyTrials().serve(); }

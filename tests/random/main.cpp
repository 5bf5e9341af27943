// Prints digests that must be the same under every setting:
//   digests operations
//   digests programs|stencils|collisions|simulations FIRST_SEED COUNT
// Each line of those: seed, digest, loops, kernels, temporaries removed, programmatic edges,
// and a letter for each phrase that `explain` used.
#include <sys/time.h>

#include <cerrno>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <string>

#include "digest.hpp"

namespace {

std::string phrases_in(const std::string& explained) {
  std::string letters = "-";
  for (const auto& [letter, phrase] : {std::pair('i', "computed where it is read"),
                                       {'x', "exchanging addresses"},
                                       {'n', "other's name"},
                                       {'w', "rolling window"},
                                       {'r', "run after the rest"},
                                       {'p', "passes at a time"},
                                       {'g', "behind a guard"},
                                       {'u', "unrolled to fit"}}) {
    if (explained.find(phrase) != std::string::npos) letters += letter;
  }
  return letters;
}

/// Whichever thread is running is stopped for a moment, at points that differ from run to run.
void delay_threads_at_random() {
  struct sigaction action{};
  action.sa_flags = SA_RESTART;
  action.sa_handler = [](int /*signal*/) {
    const int saved = errno;
    const timespec pause{0, 100'000};
    nanosleep(&pause, nullptr);
    errno = saved;
  };
  sigaction(SIGPROF, &action, nullptr);
  const itimerval often{{0, 500}, {0, 500}};
  setitimer(ITIMER_PROF, &often, nullptr);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) {
    print_operation_digests();
    return 0;
  }
  const std::string kind = argv[1];
  const auto run = kind == "stencils"      ? run_random_stencils
                   : kind == "simulations" ? run_random_simulation
                   : kind == "collisions"  ? run_random_collisions
                                           : run_random_program;
  if (kind == "stencils") delay_threads_at_random();
  const auto first = static_cast<unsigned>(std::stoul(argv[2]));
  for (unsigned seed = first; seed < first + std::stoul(argv[3]); ++seed) {
    Outcome outcome;
    // The bodies throw the dice as they are traced.
    sennit::trace_once([&] { outcome = run(seed); });
    const auto& [digest, stats, explained] = outcome;
    std::printf("%u %016" PRIx64 " %d %d %d %d %s\n", seed, digest, stats.loops, stats.kernels,
                stats.temporaries_removed, stats.programmatic_edges, phrases_in(explained).c_str());
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

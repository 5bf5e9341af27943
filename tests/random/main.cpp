// Prints digests that must be the same under every setting:
//   digests operations
//   digests FIRST_SEED COUNT      each line: seed, digest, loops, kernels, temporaries removed
#include <cinttypes>
#include <cstdio>
#include <string>

#include "digest.hpp"

int main(int argc, char** argv) try {
  if (argc < 3) {
    print_operation_digests();
    return 0;
  }
  const auto first = static_cast<unsigned>(std::stoul(argv[1]));
  for (unsigned seed = first; seed < first + std::stoul(argv[2]); ++seed) {
    const auto [digest, stats] = run_random_program(seed);
    std::printf("%u %016" PRIx64 " %d %d %d\n", seed, digest, stats.loops, stats.kernels,
                stats.temporaries_removed);
    std::fflush(stdout);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

// A Matrix Market file is read or rejected, on one rank and on the second of two.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

#include "apps/solver/matrix_market.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const int file = memfd_create("matrix", 0);
  static const std::string path = "/proc/self/fd/" + std::to_string(file);
  if (ftruncate(file, 0) != 0 || pwrite(file, data, size, 0) < 0) std::abort();
  for (const int ranks : {1, 2}) {
    try {
      static_cast<void>(sennit::app::read_matrix(path, ranks - 1, ranks));
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): a rejection is fine
    }
  }
  return 0;
}

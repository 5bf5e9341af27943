// Debian's Kokkos has no OpenMP backend. Linked with --wrap, this makes its loops ask for threads.
#include <cstdlib>

#include "sennit/plain/launch.hpp"

// NOLINTBEGIN(readability-identifier-naming): the linker's names
extern "C" bool __real__ZN6sennit5plain6launchERKNS0_4LoopE(const sennit::plain::Loop& loop);

extern "C" bool __wrap__ZN6sennit5plain6launchERKNS0_4LoopE(sennit::plain::Loop& loop) {
  if (std::getenv("MORE_THREADS")) loop.threads = 3;
  return __real__ZN6sennit5plain6launchERKNS0_4LoopE(loop);
}
// NOLINTEND(readability-identifier-naming)

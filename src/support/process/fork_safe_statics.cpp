// A child forked while another thread initialises a function's static would wait for that thread
// for ever. The linker sends this library's guards of statics here, LLVM's included.
#include <cstdint>

#include "support/process/fork.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's names
extern "C" {

int __real___cxa_guard_acquire(std::int64_t* guard);
void __real___cxa_guard_release(std::int64_t* guard);
void __real___cxa_guard_abort(std::int64_t* guard);

int __wrap___cxa_guard_acquire(std::int64_t* guard) {
  sennit::detail::NoFork::begin();
  const int must_initialise = __real___cxa_guard_acquire(guard);
  if (must_initialise == 0) sennit::detail::NoFork::end();
  return must_initialise;
}

void __wrap___cxa_guard_release(std::int64_t* guard) {
  __real___cxa_guard_release(guard);
  sennit::detail::NoFork::end();
}

void __wrap___cxa_guard_abort(std::int64_t* guard) {
  __real___cxa_guard_abort(guard);
  sennit::detail::NoFork::end();
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

#pragma once

#include <unistd.h>

#include <cstdio>

/// Stops 500 times, for test_soak.py to look at what the process holds.
template <class Step>
void soak(long count, Step step) {
  for (long k = 1; k <= count; ++k) {
    step(k);
    if (k % (count / 500) != 0) continue;
    std::printf("%d\n", getpid());
    std::fflush(stdout);
    std::getchar();
  }
}

#pragma once

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <thread>

namespace sennit {

/// Flushing every stream locks each, and so would wait for ever for a thread that waits for input.
inline void flush_output() noexcept {
  std::fflush(stdout);
  std::fflush(stderr);
  if (ftrylockfile(stdin) != 0) return;
  funlockfile(stdin);
  std::fflush(nullptr);
}

/// Flushes, and waits a few seconds at most for what was printed to be read. Call it before
/// MPI_Abort, as MPICH's launcher then drops whatever it has not yet taken from a rank's pipes.
inline void drain_output() noexcept {
  using namespace std::chrono_literals;
  const auto is_unread = [](int stream) {
    struct stat file{};
    int bytes = 0;
    return fstat(stream, &file) == 0 && S_ISFIFO(file.st_mode) &&
           ioctl(stream, FIONREAD, &bytes) == 0 && bytes > 0;
  };
  flush_output();
  const auto limit = std::chrono::steady_clock::now() + 5s;
  while ((is_unread(STDOUT_FILENO) || is_unread(STDERR_FILENO)) &&
         std::chrono::steady_clock::now() < limit)
    std::this_thread::sleep_for(1ms);
}

}  // namespace sennit

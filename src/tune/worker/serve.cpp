// A worker's life: it keeps nothing of its program's, and does not outlive it.
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "tune/worker/trials.hpp"

namespace sennit::tune {
namespace {

[[noreturn]] void end_group() {
  if (getpgrp() == getpid()) kill(0, SIGKILL);
  _exit(1);
}

/// Linux's own death signal follows the thread that spawned, and not the process. And a child that
/// the program has forked may hold the socket open.
void watch_program(pid_t program) {
  constexpr int milliseconds = 200;
  pollfd socket{worker_socket, POLLRDHUP, 0};
  while (poll(&socket, 1, milliseconds) <= 0 && getppid() == program) {
  }
  end_group();
}

/// A program that ignores SIGCHLD never learns how a child ended.
void report_signal(int number) {
  const Heading heading{Word::Signalled, static_cast<std::uint32_t>(number)};
  send(worker_socket, &heading, sizeof heading, MSG_NOSIGNAL);
  end_group();
}

void receive(void* to, std::size_t bytes) {
  for (auto* at = static_cast<char*>(to); bytes > 0;) {
    const ssize_t got = recv(worker_socket, at, bytes, 0);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) end_group();
    at += got;
    bytes -= got;
  }
}

}  // namespace

void Trials::serve() {
  ucred peer{};
  socklen_t length = sizeof peer;
  if (getsockopt(worker_socket, SOL_SOCKET, SO_PEERCRED, &peer, &length) != 0) {
    std::fputs("Sennit starts this program itself, to tune a graph\n", stderr);
    _exit(2);
  }
  closefrom(worker_snapshot + 1);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  std::ofstream("/proc/self/oom_score_adj") << 1000;  // the kernel then takes this one first
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP})
    std::signal(number, report_signal);
  std::thread(watch_program, getppid()).detach();
  for (;;) {
    Heading heading;
    receive(&heading, sizeof heading);
    std::string request(heading.bytes, '\0');
    receive(request.data(), request.size());
    const std::string reply = answer(heading.word, request);
    if (send(worker_socket, reply.data(), reply.size(), MSG_NOSIGNAL) != std::ssize(reply))
      end_group();
  }
}

}  // namespace sennit::tune

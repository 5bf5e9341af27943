// rank_probe SCENARIO: one rank of a job in which something goes wrong. Each prints what it caught.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <sennit/grid.hpp>
#include <thread>

using namespace sennit;
using namespace std::chrono_literals;

namespace {

Communicator world() { return Communicator::world(); }
bool is_last() { return world().rank() == world().size() - 1; }
int next_rank() { return (world().rank() + 1) % world().size(); }
int previous_rank() { return (world().rank() + world().size() - 1) % world().size(); }
View<double> data(std::int64_t n = 8) { return {"data", n}; }

/// As on a busy machine, the launcher gets no time until after the job has been told to end.
void exit_behind_slow_launcher() {
  barrier(world());
  if (!is_last()) std::this_thread::sleep_for(100s);
  const pid_t launcher = getppid();
  kill(launcher, SIGSTOP);
  if (fork() != 0) std::exit(3);
  std::this_thread::sleep_for(4s);
  kill(launcher, SIGCONT);
  _exit(0);
}

void exit_while_reading_input() {
  if (!is_last()) std::this_thread::sleep_for(100s);
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0 || dup2(ends[0], STDIN_FILENO) < 0) std::abort();
  std::thread(std::getchar).detach();
  std::this_thread::sleep_for(200ms);
  std::exit(3);
}

void leave_loop_apart(bool sends_first) {
  const Variable<bool> running("running", true);
  const Variable<int> passes("passes");
  const View<double> x = data();
  capture([&] {
    repeat_while(running, [&] {
      send(world(), x, sends_first ? next_rank() : no_rank);
      recv(world(), x, sends_first ? previous_rank() : no_rank);
      all_reduce(world(), x);
      passes += 1;
      running.set(passes < (is_last() ? 3 : 5));
    });
  }).launch();
}

/// With no collective. The rank that is ahead `goes_on` to more messages, or else calls nothing.
void leave_halo_loop_apart(bool goes_on) {
  const Variable<bool> running("running", true);
  const Variable<int> passes("passes");
  const Grid<1> grid(world(), {30}, {.periodic = {true}});
  const View<double> x = grid.view<double>("x");
  capture([&] {
    repeat_while(running, [&] {
      exchange_halo(grid, x);
      passes += 1;
      running.set(passes < (is_last() ? 3 : 5));
    });
    if (goes_on) exchange_halo(grid, x);
  }).launch();
}

void skip_a_collective(bool in_graph) {
  const View<double> x = data(), y = data();
  const Graph first = capture([&] { all_reduce(world(), x); }),
              second = capture([&] { all_reduce(world(), y); });
  parallel_for("overrun", Scalar<int>(is_last() ? 9 : 8), [=](Index i) { x(i) = 1; });
  try {
    in_graph ? first.launch() : all_reduce(world(), x);
  } catch (const Error&) {
    if (!is_last()) throw;
  }
  in_graph ? second.launch() : all_reduce(world(), y);
}

void fail_before_sending(const std::function<void(const View<double>&)>& record) {
  const View<double> out = data(100000), in = data(100000);
  capture([&] {
    send(world(), in, next_rank(), 1);
    record(out);
    recv(world(), in, previous_rank(), 1);
    all_reduce(world(), out);
  }).launch();
}

void relaunch_different_graphs() {
  const View<double> x = data(), y = data(9);
  const Graph a = capture([&] { all_reduce(world(), x); }),
              b = capture([&] { all_reduce(world(), y); });
  for (const Graph& graph : {a, b, is_last() ? a : b}) graph.launch();
}

void wait_idly() {
  const auto cpu_seconds = [] { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; };
  barrier(world());
  const double before = cpu_seconds();
  if (is_last()) std::this_thread::sleep_for(2s);
  barrier(world());
  std::printf("cpu %.3f threads %d\n", cpu_seconds() - before, system_info().threads);
}

/// Rank 0 waits for the others in `collective`, and each other rank for a message from the next.
void wait_in_mixed_cycle(const std::function<void()>& collective) {
  if (world().rank() > 0) recv(world(), data(), next_rank());
  collective();
}

/// Rank 2 waits at a loop's end for rank 1, which is still in the loop and waits for rank 2.
void wait_in_cycle_through_loop_end() {
  const Variable<bool> running("running", true);
  const Grid<1> grid(world(), {30}, {.periodic = {true}});
  const View<double> x = grid.view<double>("x");
  capture([&] {
    repeat_while(running, [&] {
      exchange_halo(grid, x);
      recv(world(), data(), world().rank() == 1 ? 2 : no_rank, 5);
      running.set(false);
    });
  }).launch();
}

/// A chain of waits, of both kinds, behind a rank that is late each time.
void wait_behind_slow_rank() {
  for (int pass = 0; pass < 2; ++pass) {
    if (is_last()) std::this_thread::sleep_for(700ms);
    if (!is_last()) recv(world(), data(), next_rank());
    if (world().rank() > 0) send(world(), data(), previous_rank());
    if (is_last()) recv(world(), data(), 0);
    if (world().rank() == 0) std::this_thread::sleep_for(500ms);
    if (world().rank() == 0) send(world(), data(), previous_rank());
    barrier(world());
  }
}

void fork_a_child() {
  const View<double> shared = world().allocate<double>("shared", 5000);
  all_reduce(world(), shared);
  const pid_t child = fork();
  if (child == 0) {
    try {
      if (world().size() == 2) all_reduce(world(), data());
    } catch (const Error&) {
      std::exit(0);
    }
    std::_Exit(1);
  }
  int status = 1;
  waitpid(child, &status, 0);
  if (status != 0) throw Error("the child communicated");
  all_reduce(world(), shared);
}

void stay_flat() {
  const auto descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto peak_kibibytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const View<double> x = data();
  const Graph graph = capture([&] {
    send(world(), x, next_rank());
    recv(world(), x, previous_rank());
    all_reduce(world(), x);
  });
  const auto work = [&](int rounds) {
    for (; rounds > 0; --rounds) {
      all_reduce(world(), world().allocate<double>("shared", 100000));
      for (int launch = 0; launch < 500; ++launch) graph.launch();
    }
    return std::pair(descriptors(), peak_kibibytes());
  };
  const auto before = work(10), after = work(100);
  std::printf("grew %ld %ld\n", after.first - before.first, after.second - before.second);
}

void move_more_than_an_int_counts() {
  const std::int64_t n = (std::int64_t{1} << 31) + 77;
  const View<std::uint8_t> big("big", n);
  parallel_for("set", n, [=](Index k) { big(k) = cast<std::uint8_t>(k >> 23 ^ k); });
  all_reduce(world(), big);
  is_last() ? send(world(), big, 0) : (fill(big, 0), recv(world(), big, 1));
  const auto wrong = parallel_reduce("check", n, LogicalOr{}, [=](Index k, Val<bool>& any) {
    any |= big(k) != cast<std::uint8_t>(2 * (k >> 23 ^ k));
  });
  if (wrong.get()) throw Error("wrong elements");
}

const std::map<std::string, std::function<void()>>& scenarios() {
  static const std::map<std::string, std::function<void()>> all{
      {"sizes", [] { all_reduce(world(), data(is_last() ? 9 : 8)); }},
      {"small-and-large", [] { all_reduce(world(), data(is_last() ? 100000 : 8)); }},
      {"roots", [] { broadcast(world(), data(), is_last() ? 1 : 0); }},
      {"graph-and-call",
       [] { is_last() ? barrier(world()) : capture([] { barrier(world()); }).launch(); }},
      {"relaunch", relaunch_different_graphs},
      {"loop", [] { leave_loop_apart(false); }},
      {"loop-with-halo", [] { leave_loop_apart(true); }},
      {"halo-loop", [] { leave_halo_loop_apart(false); }},
      {"halo-loop-and-more", [] { leave_halo_loop_apart(true); }},
      {"skipped-call", [] { skip_a_collective(false); }},
      {"skipped-launch", [] { skip_a_collective(true); }},
      {"root-leaves",
       [] {
         world().set_timeout(3s);
         broadcast(world(), data(2000000), 0);
         if (world().rank() == 0) std::this_thread::sleep_for(4s);
       }},
      {"tags",
       [] { send(world(), data(), next_rank(), 1), recv(world(), data(), previous_rank(), 2); }},
      {"counts",
       [] {
         const View<std::int64_t> counts("counts", world().size());
         fill(counts, is_last() ? 100 : 1);
         all_to_all(world(), data(), counts, data(), counts);
       }},
      {"callback",
       [] {
         fail_before_sending([](const View<double>& out) {
           on_host({}, {out}, [fails = is_last()] {
             if (fails) throw std::runtime_error("the disk is full");
           });
         });
       }},
      {"no-memory",
       [] {
         fail_before_sending([](const View<double>& out) {
           const View<double> room = data(is_last() ? std::int64_t{1} << 50 : 8);
           launch_native("use", {room}, {out}, [] {});
         });
       }},
      {"returns", [] { is_last() ? void() : barrier(world()); }},
      {"never-sends", [] { is_last() ? void() : recv(world(), data(), world().size() - 1); }},
      {"unreceived", [] { send(world(), data(100000), next_rank()); }},
      {"stopped",
       [] {
         is_last() ? std::this_thread::sleep_for(5s) : recv(world(), data(), world().size() - 1, 7);
       }},
      {"uncaught",
       [] {
         is_last() ? std::thread([] { throw std::runtime_error("the disk is full"); }).join()
                   : barrier(world());
       }},
      {"killed", [] { is_last() ? static_cast<void>(std::raise(SIGKILL)) : barrier(world()); }},
      {"exits", [] { is_last() ? std::exit(3) : std::this_thread::sleep_for(100s); }},
      {"slow-launcher", exit_behind_slow_launcher},
      {"reads-input", exit_while_reading_input},
      {"ring", [] { recv(world(), data(), next_rank()); }},
      {"cycle-with-sum", [] { wait_in_mixed_cycle([] { all_reduce(world(), data()); }); }},
      {"cycle-with-graph",
       [] {
         wait_in_mixed_cycle([] { capture([] { barrier(world()); }).launch_async().wait(); });
       }},
      {"cycle-with-loop-end", wait_in_cycle_through_loop_end},
      {"slow-chain", wait_behind_slow_rank},
      {"idle", wait_idly},
      {"fork", fork_a_child},
      {"flat", stay_flat},
      {"huge", move_more_than_an_int_counts},
  };
  return all;
}

}  // namespace

int main(int /*argc*/, char** argv) {
  try {
    static const Communicator outlives_mpi = world();
    barrier(outlives_mpi);
    scenarios().at(argv[1])();
    std::fputs("done\n", stdout);  // in one write, even if MPI has turned buffering off
  } catch (const std::exception& error) {
    std::printf("caught %s\n", error.what());
  }
}

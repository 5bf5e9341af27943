// tune_probe MODE [BUDGET [ELEMENTS]]: a small program with one graph. It prints one line of JSON.
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <sennit/comm.hpp>
#include <thread>

using namespace sennit;

namespace {

volatile std::sig_atomic_t interrupted = 0;
void on_interrupt(int /*number*/) { interrupted = 1; }

struct Program {
  explicit Program(std::int64_t n) : x("x", n), y("y", n) {
    parallel_for("start", n, [&](Index i) { x(i) = i; });
    fence();
  }

  void record() const {
    parallel_for("double", x.size(), [&](Index i) { y(i) = 2 * x(i); });
  }

  [[nodiscard]] bool is_right(double factor = 1) const {
    const auto in = x.host_read(), out = y.host_read();
    for (std::int64_t i = 0; i < x.size(); ++i) {
      if (in(i) != static_cast<double>(i) || out(i) != 2 * factor * in(i)) return false;
    }
    return true;
  }

  View<double> x, y;
};

void print(const TuneReport& report, const std::string& config, bool is_right) {
  const TuneFailures& lost = report.failures;
  std::printf(
      R"({"right": %d, "config": "%s", "finished": %d, "tried": %d, "crashed": %d, "hung": %d, )"
      R"("out_of_memory": %d, "wrong": %d, "other": %d, "log": "%s"})"
      "\n",
      is_right, config.c_str(), report.finished, report.tried, lost.crashed, lost.hung,
      lost.out_of_memory, lost.wrong, lost.other, report.log.c_str());
  std::fflush(stdout);
}

void tune(const Program& program, const TuneOptions& options) {
  const Graph graph = capture([&] { program.record(); });
  graph.launch();  // so a candidate that writes nothing would find the answer there
  const TuneReport report = graph.tune(options);
  fill(program.y, 0);
  graph.launch();
  print(report, capture([&] { program.record(); }).config(), program.is_right());
}

void tune_on_ranks(const Program& program, const TuneOptions& options, bool searches) {
  const Communicator world = Communicator::world();
  const int next = (world.rank() + 1) % world.size(),
            previous = (world.rank() + world.size() - 1) % world.size();
  const Variable<int> early("early", 7), own("own", 1);
  const Graph graph = capture([&] {
    program.record();
    all_reduce(world, program.y);
    send(world, own, next, 1);
    recv(world, own, previous, 1);
  });
  send(world, early, next, 1);  // the search must leave it for its receiver
  const TuneReport report = searches ? graph.tune(options) : TuneReport();
  recv(world, early, previous, 1);
  graph.launch();
  graph.launch();
  print(report, graph.config(),
        early.get() == 7 && own.get() == 1 && program.is_right(world.size()));
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string mode = argv[1];
  static TuneOptions options{.budget_seconds = argc > 2 ? std::stod(argv[2]) : 60};
  static const Program program(argc > 3 ? std::stol(argv[3]) : 1000);
  if (mode == "ranks" || mode == "ranks-stored") {
    tune_on_ranks(program, options, mode == "ranks");
  } else if (mode == "launch" || mode == "launch-often") {
    const Graph graph = capture([&] { program.record(); });
    for (int k = 0; k < (mode == "launch" ? 1 : 1000); ++k) graph.launch();
    std::fputs(graph.explain().c_str(), stderr);
    print({}, graph.config(), program.is_right());
  } else if (mode == "call-often") {
    for (int k = 999; k >= 0; --k) {
      parallel_for("double", 1000 - k % 200, [](Index i) { program.y(i) = 2 * program.x(i); });
      fence();
    }
    print({}, "", program.is_right());
  } else if (mode == "on-thread") {
    std::thread([] {
      tune(program, options);
      std::_Exit(0);
    }).detach();
    pthread_exit(nullptr);
  } else {
    if (mode == "odd-host") std::signal(SIGCHLD, SIG_IGN), close(STDIN_FILENO);
    if (mode == "handler")
      std::signal(SIGINT, on_interrupt), options.should_stop = [] { return interrupted != 0; };
    dup2(STDOUT_FILENO, 99);
    tune(program, options);
    if (mode == "handler") return std::signal(SIGINT, SIG_DFL) == on_interrupt ? 130 : 1;
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

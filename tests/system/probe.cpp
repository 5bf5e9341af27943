// Small programs whose whole process the system tests watch: probe NAME.
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <new>
#include <sennit/sennit.hpp>
#include <string>
#include <thread>

using namespace sennit;

namespace {

std::atomic<long> allocations{0};

Scalar<double> scaled_sum(const View<double>& x, double scale, double shift) {
  parallel_for("set", x.size(), [=](Index i) { x(i) = scale * i + shift; });
  return parallel_reduce("sum", x.size(), Sum<double>{}, [=](Index i, auto& sum) { sum += x(i); });
}

/// Prints the allocations made by 100 replays.
void replay() {
  const View<double> small("small", 100), large("large", 1 << 17), other("other", 1 << 17);
  const Variable<double> total("total");
  const Graph graph = capture([&] {
    const Variable<bool> running("running", true);
    repeat_while(running, 2, [&] {
      const View<double> t("t", large.size());
      parallel_for("part", 50, [=](Index i) {
        for (const Index k : serial(0, i)) t(i) += small(k);
      });
      run_if(total >= 0, [&] { total += scaled_sum(small, 1, 2) + scaled_sum(large, 1, 2); });
      total += parallel_reduce("t", t.size(), Max<double>{},
                               [=](Index i, auto& m) { m = max(m, t(i)); });
    });
    repeat(3, [&] {
      parallel_for("smooth", Range(1, large.size() - 1),
                   [=](Index i) { other(i) = large(i - 1) + large(i + 1); });
      rotate(large, other);
    });
    launch_native("native", 100, {large}, {small},
                  [=](Tile tile) { small.host()(tile.begin()) = large.host_read()(0); });
  });
  graph.launch();
  const long before = allocations;
  for (int k = 0; k < 100; ++k) graph.launch();
  std::printf("%ld\n", allocations - before);
}

/// Prints a sum over calls whose sizes, addresses and numbers all change.
void changing() {
  double total = 0;
  for (int k = 1; k <= 60; ++k)
    total += scaled_sum(View<double>("x", 50 + k), k, k < 30 ? 1 : k).get();
  std::printf("%.0f\n", total);
}

/// Prints the peak memory, in MiB, of 60 deferred steps that each drop a 32 MiB view.
void dropping() {
  constexpr int n = 1 << 22;
  View<double> x("x", n);
  for (int step = 0; step < 60; ++step) {
    const View<double> next("next", n);
    parallel_for("mirror", n, [=](Index i) { next(i) = x(n - 1 - i) + 1; });
    x = next;
  }
  fence();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%ld\n", usage.ru_maxrss >> 10);
}

/// Prints the same sum from a forked child and from its parent.
void forking() {
  const View<double> x("x", 1 << 18);
  scaled_sum(x, 1, 0).get();
  if (fork() != 0) wait(nullptr);
  std::printf("%.0f\n", scaled_sum(x, 1, 0).get());
}

/// Leaves work pending at exit, for a static destructor to print.
void exiting() {
  struct Printer {
    Scalar<double> total;
    ~Printer() { std::printf("%.0f\n", (total + scaled_sum(View<double>("y", 3), 1, 1)).get()); }
  };
  static Printer printer;
  printer.total = scaled_sum(View<double>("x", 4), 1, 0);
}

/// Runs a pipeline and a host step, with labels that need escaping, and prints the graph.
void labelled() {
  const View<double> u("u", 1 << 20), v("v", 1 << 20);
  const Graph graph = capture([&] {
    parallel_for("say \"hi\"\\N\n<b>&amp;", Range(1, u.size() - 1),
                 [=](Index i) { v(i) = u(i - 1) + u(i + 1); });
    parallel_for("caf\xc3\xa9 \xff{|}", Range(1, u.size() - 1),
                 [=](Index i) { u(i) = v(i - 1) + v(i + 1); });
    repeat(2, [&] { on_host("ends in \\", {u}, {}, [] {}); });
  });
  graph.launch();
  std::printf("%s", graph.dot().c_str());
}

/// Points one graph at 20 views in turn, and prints the sum of their results.
void updating() {
  View<double> x("x", 1000);
  Scalar<double> sum;
  const Graph graph = capture([&] { sum = scaled_sum(x, 1, 0); });
  double total = 0;
  for (int k = 0; k < 20; ++k) {
    const View<double> next("next", 1000);
    graph.update({{std::exchange(x, next), next}});
    graph.launch();
    total += sum.get() + x.host()(1);
  }
  std::printf("%.0f\n", total);
}

/// Ends with a launch in flight, which prints.
void leaving() {
  capture([] {
    on_host({}, {}, [] {
      usleep(50000);
      std::printf("landed\n");
    });
  }).launch_async();
}

/// Leaves the same loop pending 1 to 40 times, and prints the count of all.
void varying() {
  const View<double> x("x", 100);
  for (int count = 1; count <= 40; ++count) {
    fence();
    for (int k = 0; k < count; ++k) parallel_for("add", 100, [=](Index i) { x(i) += 1; });
  }
  std::printf("%.0f\n", x.host()(7));
}

/// Prints the CPUs that its own thread may use, and then those of a worker.
void placed() {
  scaled_sum(View<double>("x", 1 << 22), 1, 0).get();
  const auto print_cpus = [](pid_t thread) {
    cpu_set_t cpus;
    sched_getaffinity(thread, sizeof cpus, &cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &cpus)) std::printf("%d ", cpu);
    }
    std::printf("\n");
  };
  print_cpus(0);
  // A worker names itself once it is placed.
  for (;; std::this_thread::yield()) {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string name;
      std::ifstream(task.path() / "comm") >> name;
      if (name == "sennit") return print_cpus(std::stoi(task.path().filename()));
    }
  }
}

/// Counts with atomics while another thread is inside a kernel with atomics on other memory.
void counting() {
  std::array<int, 2> flags{};  // that kernel has begun; it may end
  std::thread other([&] {
    const auto view = View<int>::wrap(flags.data(), 2);
    parallel_for("wait", 1, [=](Index) {
      while_([&] { return atomic_load(view(1)) == 0; }, [&] { atomic_store(view(0), 1); });
    });
    fence();
  });
  while (std::atomic_ref(flags[0]) == 0) std::this_thread::yield();
  const View<int> bins("bins", 4);
  parallel_for("count", 1000, [=](Index i) { atomic_add(bins(i % 4), 1); });
  std::printf("%d\n", bins.host()(3));
  std::atomic_ref(flags[1]).store(1);
  other.join();
}

}  // namespace

void* operator new(std::size_t bytes) {
  ++allocations;
  if (void* block = std::malloc(bytes)) return block;
  throw std::bad_alloc();
}
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { std::free(block); }

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)()> programs{
      {"replay", replay},     {"changing", changing}, {"dropping", dropping}, {"forking", forking},
      {"varying", varying},   {"exiting", exiting},   {"labelled", labelled}, {"leaving", leaving},
      {"updating", updating}, {"placed", placed},     {"counting", counting}};
  programs.at(argc > 1 ? argv[1] : "")();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

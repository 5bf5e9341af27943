// What host code may do while loops are pending, and loops that are left to Kokkos.
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <thread>
#include <vector>

#include "cases.hpp"

namespace {

void fill(double* data, int count) {
  Kokkos::parallel_for(count, KOKKOS_LAMBDA(int i) { data[i] = i % 19 + 1; });
}

CASE(host_reads_and_writes) {
  const Doubles x = uneven(), y("y", n);
  double seen = x(17);
  Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { y(i) = x(i); });
  x(3) = 1000;
  Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { y(i) += x(3) + x(i); });
  for (int k = n - 1; k >= 0; k -= 2) seen += y(k);
  fill(y.data(), n);
  std::vector<double> copy(n);
  std::memcpy(copy.data(), y.data(), n * sizeof(double));
  std::printf("%g\n", seen);
  show(copy.data(), n);
}

CASE(host_captures_by_reference) {
  Doubles x = uneven(), y("y", n);
  for (int step = 1; step < 200; ++step) {
    const double scale = step % 3 - 1;
    Kokkos::parallel_for(n, [&](int i) { y(i) = scale * x(i) + step; });
    std::swap(x, y);
  }
  show(x);
}

CASE(host_frees_at_once) {
  const Doubles y("y", n);
  for (int step = 0; step < 50; ++step) {
    auto* first = static_cast<double*>(std::malloc(n * sizeof(double)));
    std::vector<double> second(n, step);
    const Doubles third = uneven();
    fill(first, n);
    // NOLINTNEXTLINE(bugprone-suspicious-realloc-usage)
    if (step % 2 == 0) first = static_cast<double*>(std::realloc(first, 9 * sizeof(double) * n));
    const double* data = second.data();
    Kokkos::parallel_for(
        n, KOKKOS_LAMBDA(int i) { y(i) += first[i] * data[i] + third(n - 1 - i); });
    std::free(first);
  }
  show(y);
}

std::array<double, n> global;

CASE(host_uses_stack_and_globals) {
  std::array<double, n> local{};
  double* data = local.data();
  fill(data, n);
  Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { global[i] = 2 * data[n - 1 - i]; });
  local[4] = 0;
  std::printf("%g %g\n", local[9], global[n - 5]);
}

CASE(host_calls_other_code) {
  const Doubles x = uneven();
  const double sum = sum_elsewhere(x.data(), n);
  std::printf("%g %g\n", sum, call_back(fill, n));
}

CASE(host_has_threads) {
  const Doubles x("x", n);
  std::atomic<int> stage{0};
  double seen = 0;
  std::thread other([&] {
    while (stage.load() != 1) std::this_thread::yield();
    seen = x(100);
    x(100) = -1;
    stage.store(2);
  });
  fill(x.data(), n);
  stage.store(1);
  while (stage.load() != 2) {
  }
  other.join();
  std::printf("%g\n", seen);
  show(x);
  if (has_one_thread()) std::thread(fill, x.data(), n).join();
  show(x);
}

CASE(host_drops_a_view_on_another_thread) {
  Doubles x("x", 1 << 20);
  std::atomic<bool> has_copy{false};
  unsigned hash = 1;
  std::thread other([&] {
    Doubles own = x;
    has_copy = true;
    fill(own.data(), 1 << 20);
    own = Doubles();
    for (int k = 0; k < 100'000'000; ++k) hash = hash * hash + 7;
  });
  while (!has_copy) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds(30));
  x = Doubles();
  other.join();
  std::printf("%u\n", hash);
}

#if KOKKOS_VERSION >= 40400
CASE(threads_share_an_instance) {
  const Doubles x("x", 64);
  const auto count = [=] {
    for (int pass = 0; pass < 20000; ++pass)
      Kokkos::parallel_for(
          Kokkos::RangePolicy<Kokkos::Serial>(0, 64), KOKKOS_LAMBDA(int i) { x(i) += 1; });
  };
  std::thread first(count), second(count);
  first.join();
  second.join();
  show(x);
}
#endif

int* alive;

struct Counted {
  ~Counted() { --*alive; }
};

CASE(host_destroys_elements) {
  std::vector<int> counts(64, 100);
  alive = counts.data();
  {
    const Kokkos::View<Counted*, Kokkos::Serial> all("all", 10);
    std::puts("made");
  }
  std::printf("%d\n", counts[0]);
}

CASE(offset_pointer) {
  std::vector<double> before(n), own(n);
  const Doubles x = uneven();
  double* from_500 = own.data() - 500;
  Kokkos::parallel_for(101, KOKKOS_LAMBDA(int i) { from_500[550 + static_cast<int>(x(i))] = i; });
  std::printf("%g\n", own[7] + before[7]);
}

CASE(left_small_stack) {
  std::vector<double> data(n);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 64 << 10);
  pthread_t thread{};
  pthread_create(
      &thread, &small, [](void* x) { return fill(static_cast<double*>(x), n), x; }, data.data());
  pthread_join(thread, nullptr);
  show(data.data(), n);
}

CASE(left_print_after_collision) {
  const Doubles x("x", 64);
  Kokkos::parallel_for(
      Kokkos::RangePolicy<Kokkos::Serial>(1, 64), KOKKOS_LAMBDA(int i) {
        if (x(i - 1) == 62) std::printf("reached %d\n", i);
        x(i) = i;
      });
}

CASE(host_throws) {
  const Doubles x("x", n);
  errno = 0;
  try {
    const Doubles y = uneven();
    Kokkos::deep_copy(x, y);
    throw std::runtime_error("thrown");
  } catch (const std::runtime_error&) {
    std::printf("%d\n", errno);
    show(x);
  }
}

CASE(host_overlaps_arrays) {
  const Doubles x = uneven(2 * n);
  for (const int shift : {n, 0, n - 1, 7}) {
    const Kokkos::View<double*, Kokkos::MemoryUnmanaged> y(x.data() + shift, n);
    const Doubles t("t", n);
    Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { t(i) = x(i) + 1; });
    Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { y(i) = t(i); });
  }
  show(x);
}

CASE(host_has_null_pointers) {
  struct Options {
    const double* weights;
    double scale;
  };
  const Doubles x = uneven();
  const Options* volatile hidden = nullptr;
  const Options* options = hidden;
  Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { x(i) += options ? options->weights[i] : 1; });
  Kokkos::parallel_for(
      n, KOKKOS_LAMBDA(int i) {
        if (x(i) > 1000) x(i) *= options->scale;
      });
  show(x);
}

struct Shape {
  virtual ~Shape() = default;
  virtual double area(double side) const = 0;
};

struct Square : Shape {
  double area(double side) const override { return side * side; }
};

CASE(left_virtual_call) {
  const Doubles x = uneven();
  const Square square;
  const Shape* shape = &square;
  Kokkos::parallel_for("areas", n, KOKKOS_LAMBDA(int i) { x(i) = shape->area(x(i)); });
  Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { x(i) += 1; });
  show(x);
}

CASE(left_print) {
  const Doubles x = uneven();
  for (const double wanted : {1000, 50}) {
    Kokkos::parallel_for(
        101, KOKKOS_LAMBDA(int i) {
          if (x(i) == wanted) std::printf("found at %d\n", i);
        });
  }
}

CASE(left_mapped_memory) {
  void* memory = mmap(nullptr, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  fill(static_cast<double*>(memory), n);
  show(static_cast<double*>(memory), n);
  munmap(memory, 8192);
}

CASE(left_reducer) {
  const Doubles x = uneven();
  double value = 0;
  Kokkos::parallel_reduce(
      Kokkos::RangePolicy<Kokkos::Serial>(0, n),
      KOKKOS_LAMBDA(int i, double& v) { v = v / 2 + x(i); }, value);
  std::printf("%g\n", value);
}

CASE(left_nan) {
  const Doubles x = uneven();
  x(990) = NAN;
  double most = 0;
  Kokkos::parallel_reduce(
      Kokkos::RangePolicy<Kokkos::Serial>(0, n),
      KOKKOS_LAMBDA(int i, double& m) { m = m > x(i) ? m : x(i); }, Kokkos::Max<double>(most));
  std::printf("%g\n", most);
}

CASE(left_tiles) {
  const Matrix a("a", 30, 30);
  Kokkos::parallel_for(
      Kokkos::MDRangePolicy<Kokkos::Serial, Kokkos::Rank<2>>({1, 0}, {30, 29}, {4, 4}),
      KOKKOS_LAMBDA(int i, int j) { a(i, j) = a(i - 1, j + 1) + 1; });
  show(a);
}

CASE(left_rounding_mode) {
  const Doubles x = uneven();
  std::fesetround(FE_UPWARD);
  Kokkos::parallel_for(
      Kokkos::RangePolicy<Kokkos::Serial>(0, n), KOKKOS_LAMBDA(int i) { x(i) /= 7; });
  std::fesetround(FE_TONEAREST);
  std::printf("%a %a %a\n", x(1), x(2), x(3));
}

CASE(left_changing_range) {
  const Doubles x = uneven();
  for (int first = 0; first < n; ++first)
    Kokkos::parallel_for(
        Kokkos::RangePolicy<>(first, n), KOKKOS_LAMBDA(int i) { x(i) += 1; }),
        std::fflush(stdout);
  show(x);
}

}  // namespace

// Other shapes of work in one dimension.
#include "benchmarks/shape.hpp"

namespace sennit::bench {
namespace lines {
namespace {

template <class T>
using Line = Views<T, 1>;

template <class T>
Total chain(const Line<T>& a) {
  const Count n = a.u.size();
  parallel_for("add", n, [&](Index i) { a.w(i) = a.u(i) + a.v(i); });
  parallel_for("multiply", n, [&](Index i) { a.w(i) = a.w(i) * a.u(i); });
  parallel_for("subtract", n, [&](Index i) { a.w(i) = a.w(i) - a.v(i) / 2; });
  return parallel_reduce("sum", n, Sum<T>{}, [&](Index i, Val<T>& sum) { sum += a.w(i); });
}

Total after_openmp(const Line<double>& a) {
  shapes::own_openmp_loop(a.u.size());
  parallel_for("invert", a.u.size(), [&](Index i) { a.v(i) = 1 / (a.v(i) + a.u(i)); });
  return {};
}

Total axpy(const Line<double>& a) {
  parallel_for("axpy", a.u.size(), [&](Index i) { a.v(i) = 0.5 * a.v(i) + a.u(i); });
  return {};
}

Total dot(const Line<double>& a) {
  return parallel_reduce("dot", a.u.size(), Sum<double>{},
                         [&](Index i, Val<double>& sum) { sum += a.u(i) * a.v(i); });
}

Total extremes(const Line<float>& a) {
  const auto [low, high] =
      parallel_reduce("extremes", a.u.size(), std::tuple{Min<float>{}, Max<float>{}},
                      [&](Index i, Val<float>& least, Val<float>& most) {
                        least = min(least, a.u(i));
                        most = max(most, a.u(i));
                      });
  return high - low;
}

Total prefix_sum(const Line<double>& a) {
  return parallel_scan("prefix", a.u.size(), Sum<double>{}, [&](Index i, Val<double>& sum, bool) {
    sum += a.u(i);
    a.v(i) = sum;
  });
}

Total ring(const Line<double>& a) {
  const Count n = a.u.size();
  for (int step = 0; step < shapes::sweeps; ++step) {
    const View<double>&u = step % 2 ? a.v : a.u, &v = step % 2 ? a.u : a.v;
    parallel_for("mean", n, [&](Index i) { v(i) = (u((i + n - 1) % n) + u((i + 1) % n)) / 2; });
  }
  return {};
}

Total gather(const Line<std::int32_t>& a) {
  parallel_for("gather", a.u.size(), [&](Index i) { a.w(i) = a.v(a.u(i)) + 1; });
  return {};
}

Total limiter(const Line<double>& a) {
  parallel_for("minmod", a.u.size() - 2, [&](Index k) {
    const Val<double> left = a.u(k + 1) - a.u(k), right = a.u(k + 2) - a.u(k + 1);
    if_(
        left * right <= 0, [&] { a.v(k) = 0; },
        [&] { if_(abs(left) < abs(right), [&] { a.v(k) = left; }, [&] { a.v(k) = right; }); });
  });
  return {};
}

Total rare_branch(const Line<double>& a) {
  parallel_for("rare", a.u.size(), [&](Index i) {
    if_(a.u(i) > 1.499, [&] { a.v(i) = pow(a.u(i), 1.4) + exp(a.u(i)); });
  });
  return {};
}

Total escape(const Line<double>& a) {
  parallel_for("escape", a.u.size(), [&](Index i) {
    Val<double> z = 0, count = 0;
    while_([&] { return (count < shapes::escape_limit) & (z < 2); },
           [&] {
             z = z * z + a.u(i) / 2;
             count += 1;
           });
    a.v(i) = count;
  });
  return {};
}

}  // namespace
}  // namespace lines

std::vector<Row> line_shapes() {
  using namespace lines;
  return {
      shape_row("chain-float", {100'003}, chain<float>, shapes::chain<float>),
      shape_row("chain-int", {100'003}, chain<std::int32_t>, shapes::chain<std::int32_t>),
      {"chain-deferred", "2^10", 1 << 10, 0.95, [] { return make_deferred_chain(1 << 10); }, false},
      shape_row("chain-deferred", {100'003}, chain<double>, shapes::chain<double>, Calls::Deferred),
      shape_row("axpy", {10'007}, axpy, shapes::axpy),
      shape_row("axpy", {100'003}, axpy, shapes::axpy),
      shape_row("axpy", {1'000'003}, axpy, shapes::axpy),
      shape_row("axpy-deferred", {1001}, axpy, shapes::axpy, Calls::Deferred),
      shape_row("after-openmp", {300'007}, after_openmp, shapes::after_openmp, Calls::Deferred),
      shape_row("dot", {30'011}, dot, shapes::dot),
      shape_row("dot", {1'000'003}, dot, shapes::dot),
      shape_row("extremes", {300'007}, extremes, shapes::extremes),
      shape_row("prefix-sum", {300'007}, prefix_sum, shapes::prefix_sum),
      shape_row("ring", {100'003}, ring, shapes::ring),
      shape_row("gather", {100'003}, gather, shapes::gather),
      shape_row("limiter", {100'003}, limiter, shapes::limiter),
      shape_row("rare-branch", {100'003}, rare_branch, shapes::rare_branch),
      shape_row("escape", {100'003}, escape, shapes::escape),
  };
}

}  // namespace sennit::bench

#pragma once

#include <sennit/sennit.hpp>

namespace sennit::bench {

inline Scalar<double> chain(const View<double>& x, const View<double>& y, const View<double>& a,
                            const View<double>& b, const View<double>& c, const View<double>& d) {
  const std::int64_t n = x.size();
  parallel_for("a", n, [=](Index i) { a(i) = x(i) + y(i); });
  parallel_for("b", n, [=](Index i) { b(i) = a(i) * x(i); });
  parallel_for("c", n, [=](Index i) { c(i) = b(i) - y(i) / 2; });
  parallel_for("d", n, [=](Index i) { d(i) = c(i) * a(i); });
  return parallel_reduce("sum", n, Sum<double>{},
                         [=](Index i, Val<double>& sum) { sum += d(i) * d(i); });
}

}  // namespace sennit::bench

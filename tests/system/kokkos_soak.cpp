// A long run with new Views, sizes and numbers: kokkos_soak COUNT.
#include <Kokkos_Core.hpp>
#include <cstdlib>

#include "soak.hpp"

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const Kokkos::View<double*> kept("kept", 3000);
  soak(std::strtol(argv[1], nullptr, 10), [&](long k) {
    const int n = static_cast<int>(1000 + k / 20 % 2000);
    const Kokkos::View<double*> x("x", n);
    Kokkos::parallel_for(n, KOKKOS_LAMBDA(int i) { x(i) = static_cast<double>(k % 7 + i); });
    Kokkos::parallel_for(n - 1, KOKKOS_LAMBDA(int i) { kept(i) = x(i + 1) - x(i); });
    if (k % 3 != 0) return;  // so x is freed while its loops are pending
    double total = 0;
    Kokkos::parallel_reduce(n - 1, KOKKOS_LAMBDA(int i, double& sum) { sum += kept(i); }, total);
    if (total != n - 1) std::abort();
  });
}

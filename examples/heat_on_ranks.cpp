// Heat on a grid that is periodic from side to side. Any number of ranks gives the same bits:
//   mpirun -n 4 example_heat_on_ranks
#include <cinttypes>
#include <cstdio>
#include <sennit/grid.hpp>

using namespace sennit;

int main() try {
  const Communicator world = Communicator::world();
  const Grid<2> grid(world, {900, 700}, {.periodic = {false, true}});
  const View<double, 2> u = grid.view<double>("u"), next = grid.view<double>("next");
  const std::int64_t row = grid.offset(0), column = grid.offset(1);
  parallel_for("hot stripes", grid.block(), [=](Index i, Index j) {
    u(i, j) = select((i + row + 2 * (j + column)) % 97 < 30, 1.0, 0.0);
  });

  const Variable<bool> running("running", true);
  Scalar<std::int64_t> steps;
  const Graph settle = capture([&] {
    steps = repeat_while(running, [&] {
      exchange_halo(grid, u, {.corners = false});
      parallel_for("diffuse", grid.block(), [=](Index i, Index j) {
        next(i, j) = 0.2 * (u(i, j) + u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1));
      });
      const Scalar<double> change = parallel_reduce("change", grid.block(), Max<double>{},
                                                    [=](Index i, Index j, Val<double>& most) {
                                                      most = max(most, abs(next(i, j) - u(i, j)));
                                                    });
      running.set(all_reduce(world, change, Max<double>{}) > 5e-3);
      rotate(u, next);
    });
  });
  settle.launch();

  // A floating-point sum would depend on how the grid is cut.
  const Scalar<std::uint64_t> digest =
      all_reduce(world, parallel_reduce("digest", grid.block(), Sum<std::uint64_t>{},
                                        [=](Index i, Index j, Val<std::uint64_t>& sum) {
                                          sum += cast<std::uint64_t>(u(i, j) * 0x1p62) *
                                                 cast<std::uint64_t>((i + row) * 1009 + j + column);
                                        }));
  if (world.rank() > 0) return 0;
  std::fputs(settle.explain().c_str(), stderr);
  std::printf("%" PRId64 " steps, digest %016" PRIx64 "\n", steps.get(), digest.get());
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

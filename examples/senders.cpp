// Every other rank makes a matrix, and rank 0 squares each. It is written as receive, compute,
// receive, compute; the later matrices travel while the earlier are squared.
#include <cstdio>
#include <sennit/comm.hpp>

using namespace sennit;

int main() try {
  const Communicator world = Communicator::world();
  const int n = 300;
  const MDRange<2> square({0, 0}, {n, n});
  const View<double> traces("traces", world.size());
  const Graph graph = capture([&] {
    if (world.rank() > 0) {
      const View<float, 2> mine("mine", n, n);
      fill(mine, world.rank());
      send(world, mine, 0);
      return;
    }
    for (int sender = 1; sender < world.size(); ++sender) {
      const View<float, 2> theirs("theirs", n, n);
      recv(world, theirs, sender);
      const Scalar<double> trace = parallel_reduce("square", square, Sum<double>{},
                                                   [=](Index i, Index j, Val<double>& total) {
                                                     Val<float> product = 0;
                                                     for (Index k : serial(0, n))
                                                       product += theirs(i, k) * theirs(k, j);
                                                     total += select(i == j, product, 0);
                                                   });
      fill(traces.slice(sender, sender + 1), trace);
    }
  });
  graph.launch();
  if (world.rank() > 0) return 0;
  std::fputs(graph.explain().c_str(), stderr);
  for (const double trace : traces.slice(1, world.size()).host_read()) std::printf("%.0f\n", trace);
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

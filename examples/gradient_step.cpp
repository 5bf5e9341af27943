// Least squares by gradient descent, with the samples shared among the ranks. Between nodes, the
// start of the gradient is on its way while the rest is computed.
#include <cstdio>
#include <sennit/comm.hpp>

using namespace sennit;

int main() try {
  const Communicator world = Communicator::world();
  const int features = 1 << 18;
  const int all_samples = 24;
  const int first = all_samples * world.rank() / world.size();
  const int samples = all_samples * (world.rank() + 1) / world.size() - first;
  const View<float, 2> x("x", samples, features);
  const View<float> weights("weights", features), error("error", samples);
  const View<float> gradient = world.allocate<float>("gradient", features);
  parallel_for("samples", MDRange<2>({0, 0}, {samples, features}), [=](Index s, Index f) {
    x(s, f) = sin(cast<float>((s + first + 1) * f % 1009)) / 512;
  });

  Scalar<float> loss;
  const Graph step = capture([&] {
    parallel_for("error", samples, [=](Index s) {
      error(s) = parallel_reduce(inner(0, features), Sum<float>{},
                                 [=](Index f, Val<float>& sum) { sum += x(s, f) * weights(f); }) -
                 cast<float>((s + first) % 3);
    });
    loss = all_reduce(
        world, parallel_reduce("loss", samples, Sum<float>{},
                               [=](Index s, Val<float>& sum) { sum += error(s) * error(s); }));
    parallel_for("gradient", features, [=](Index f) {
      Val<float> sum = 0;
      for (Index s : serial(0, samples)) sum += error(s) * x(s, f);
      gradient(f) = sum;
    });
    all_reduce(world, gradient);
    parallel_for("descend", features, [=](Index f) { weights(f) -= 0.8 * gradient(f); });
  });
  if (world.rank() == 0) std::fputs(step.explain().c_str(), stderr);
  for (int k = 0; k < 8; ++k) {
    step.launch();
    if (world.rank() == 0) std::printf("loss %.4g\n", loss.get());
  }
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

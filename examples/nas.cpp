// Runs a NAS benchmark, and checks it against its published values: example_nas ep|cg|mg|is [S|W|A]
#include <cstdio>
#include <string_view>

#include "nas/cg.hpp"
#include "nas/ep.hpp"
#include "nas/is.hpp"
#include "nas/mg.hpp"

namespace {

template <class Benchmark>
int run(nas::Class size) {
  const Benchmark benchmark(size);
  benchmark.graph.launch();
  const bool verified = benchmark.verified();
  std::printf("%s\n", verified ? "verified" : "WRONG");
  return verified ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view name = argc > 1 ? argv[1] : "";
  const std::string_view letter = argc > 2 ? argv[2] : "S";
  if (const std::size_t index = std::string_view("SWA").find(letter);
      letter.size() == 1 && index < 3) {
    const auto size = static_cast<nas::Class>(index);
    if (name == "ep") return run<nas::Ep>(size);
    if (name == "cg") return run<nas::Cg>(size);
    if (name == "mg") return run<nas::Mg>(size);
    if (name == "is") return run<nas::Is>(size);
  }
  std::fprintf(stderr, "usage: example_nas ep|cg|mg|is [S|W|A]\n");
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

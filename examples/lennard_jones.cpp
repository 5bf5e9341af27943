// Melts a crystal of 2,048 atoms, and prints the energy an atom, which should hold steady.
#include "lennard_jones.hpp"

#include <cstdio>

int main() try {
  const md::LennardJones system(8);
  for (int step = 0; step <= 200; ++step) {
    if (step % 20 == 0) std::printf("%3d %.6f\n", step, system.energy().get() / system.atoms);
    system.step.launch();
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

// Sennit's loops between the program's own OpenMP loops. Prints what they computed, and then what
// a forked child computes.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <sennit/sennit.hpp>
#include <string>
#include <vector>

using namespace sennit;

namespace {

constexpr int n = 200'000;
int team = 0;
int marked = 0;
#pragma omp threadprivate(marked)

bool counts_rightly(bool uses_openmp) {
  const View<int> ours("ours", n);
  std::vector<int> own(n);
  int steps = 0;
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(700);
  for (; std::chrono::steady_clock::now() < end; ++steps) {
    if (uses_openmp) {
#pragma omp parallel for num_threads(team)
      for (int i = 0; i < n; ++i) ++own[i];
    }
    parallel_for("count", n, [=](Index i) { ours(i) += 1; });
    fence();
  }
  return parallel_reduce("wrong", n, Sum<int>{}, [=](Index i, Val<int>& wrong) {
           wrong += cast<int>(ours(i) != steps);
         }).get() == 0;
}

}  // namespace

int main(int argc, char** argv) try {
  team = argc > 1 ? std::stoi(argv[1]) : 2;
#pragma omp parallel num_threads(team)
  marked = 1;
  const bool is_right = counts_rightly(true);
  int unmarked = 0;
#pragma omp parallel num_threads(team) reduction(+ : unmarked)
  unmarked += 1 - marked;

  const pid_t child = fork();
  if (child == 0) _exit(counts_rightly(false) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  std::printf("right %d, threads replaced %d, child's status %d\n", is_right ? 1 : 0, unmarked,
              status);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

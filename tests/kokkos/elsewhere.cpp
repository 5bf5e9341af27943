// Built by g++, so it has no guards.
#include <vector>

// NOLINTBEGIN(misc-use-internal-linkage): cases.hpp declares them
double sum_elsewhere(const double* data, int count) {
  double sum = 0;
  for (int k = 0; k < count; ++k) sum += data[k];
  return sum;
}

double call_back(void (*fill)(double*, int), int count) {
  std::vector<double> data(count);
  fill(data.data(), count);
  return data[count / 2] + data[count - 1];
}
// NOLINTEND(misc-use-internal-linkage)

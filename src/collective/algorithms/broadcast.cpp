// In each step, every rank that has the data puts it to one that has not.
#include "collective/algorithms/algorithms.hpp"

namespace sennit::collective {

Program broadcast(const Request& request) {
  const int n = request.ranks;
  Program p = request.program({.in_place = true});
  for (int have = 1; have < n; have *= 2) {
    for (int k = 0; k < have && have + k < n; ++k) {
      const int from = (request.root + k) % n;
      p.on(from).put(p.output((from + have) % n), p.output(from));
    }
  }
  return p;
}

}  // namespace sennit::collective

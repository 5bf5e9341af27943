// The collectives in which each rank has a share for, or from, each other.
#include "collective/algorithms/algorithms.hpp"

namespace sennit::collective {

Program allgather(const Request& request) {
  Program p = request.program({.in_place = true, .max_blocks = 1});
  for (int r = 0; r < request.ranks; ++r) {
    for (const int q : request.peers_of(r)) p.on(r).put(p.output(q)[r], p.input(r));
  }
  return p;
}

Program reducescatter(const Request& request) {
  Program p = request.program({.in_place = true});
  for (int r = 0; r < request.ranks; ++r) {
    for (const int q : request.peers_of(r)) p.on(r).add(p.output(r), p.input(q)[r]);
  }
  return p;
}

Program alltoall(const Request& request) {
  Program p = request.program({.max_blocks = 1});
  for (int r = 0; r < request.ranks; ++r) {
    p.on(r).copy(p.output(r)[r], p.input(r)[r]);
    for (const int q : request.peers_of(r)) p.on(r).put(p.output(q)[r], p.input(r)[q]);
  }
  return p;
}

}  // namespace sennit::collective

// Each rank sends its input to the next, round a ring. A rank that is alone sends to itself.
#include "collective/algorithms/algorithms.hpp"

namespace sennit::collective {

Program sendrecv(const Request& request) {
  const int n = request.ranks;
  Program p = request.program({});
  if (n == 1) p.on(0).copy(p.output(0), p.input(0));
  for (int r = 0; r < n && n > 1; ++r) p.on(r).put(p.output((r + 1) % n), p.input(r), Via::Port);
  return p;
}

Program sendrecv_packet(const Request& request) {
  const int n = request.ranks;
  if (n == 1) return sendrecv(request);
  Program p = request.program({.max_blocks = 1});
  std::vector<Chunks> inbox;
  inbox.reserve(n);
  for (int r = 0; r < n; ++r) inbox.push_back(p.packets(r, 1));
  for (int r = 0; r < n; ++r) p.on(r).put(inbox[(r + 1) % n], p.input(r), Via::Port);
  for (int r = 0; r < n; ++r) p.on(r).copy(p.output(r), inbox[r]);
  return p;
}

}  // namespace sennit::collective

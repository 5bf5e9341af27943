#include "benchmarks/shape.hpp"

namespace sennit::bench {

const std::vector<Row>& rows() {
  static const std::vector<Row> all{
      {"chain", "2^10", 1 << 10, 15, [] { return make_chain(1 << 10, false); }},
      {"chain", "2^16", 1 << 16, 6, [] { return make_chain(1 << 16, false); }},
      {"chain", "2^24", 1 << 24, 6, [] { return make_chain(1 << 24, false); }},
      {"chain-kept", "2^24", 1 << 24, 0, [] { return make_chain(1 << 24, true); }},
      {"launches", "256", 256, 10, [] { return make_launches(256); }},
      {"maths", "2^20", 1 << 20, 2, [] { return make_maths(1 << 20); }},
      {"stream", "2^25", 1 << 25, 2, [] { return make_stream(1 << 25, false); }},
      {"triad", "2^25", 1 << 25, 1, [] { return make_stream(1 << 25, true); }},
      {"heat", "256^2", 1 << 16, 1, [] { return make_heat(256); }},
      {"heat", "4096^2", 1 << 24, 1.8, [] { return make_heat(4096); }},
      {"cg-stencil", "64^2", 1 << 12, 1.7, [] { return make_cg_stencil(64); }},
      {"cg-stencil", "512^2", 1 << 18, 1.05, [] { return make_cg_stencil(512); }},
      {"cg-stencil", "4096^2", 1 << 24, 1.4, [] { return make_cg_stencil(4096); }},
      {"cg-sparse", "12^3", 1728, 1.15, [] { return make_cg_sparse(12); }},
      {"cg-sparse", "100^3", 1000000, 1, [] { return make_cg_sparse(100); }},
      {"histogram", "2^8", 1 << 8, 1, [] { return make_histogram(1 << 20, 1 << 8); }, false},
      {"scatter-add", "2^24", 1 << 24, 1, [] { return make_scatter_add(1 << 20, 1 << 24); }, false},
      {"nas-ep", "W", 1 << 25, 1, make_nas_ep, false},
      {"nas-cg", "W", 7000, 1, make_nas_cg, false},
      {"nas-mg", "W", 1 << 21, 1, make_nas_mg, false},
      {"nas-is", "W", 1 << 20, 1, make_nas_is, false},
      {"lennard-jones", "32000", 32000, 1, [] { return make_lennard_jones(20); }, false},
  };
  return all;
}

const std::vector<Row>& other_shapes() {
  static const std::vector<Row> all = [] {
    std::vector<Row> found = line_shapes();
    for (const Row& row : grid_shapes()) found.push_back(row);
    found.push_back(
        {"cg-sliced", "100^3", 1000000, 1.4, [] { return make_cg_sliced(100); }, false});
    return found;
  }();
  return all;
}

bool Measurement::meets_target(const Row& row) const {
  if (row.most_over_sennit_by_hand > 0)
    return same_result && sennit.seconds <= row.most_over_sennit_by_hand * hand.seconds;
  const bool reaches = row.target > 0 && loops.seconds >= row.target * sennit.seconds;
  const bool near_hand = row.has_version_by_hand && sennit.seconds <= 1.15 * hand.seconds + 0.3e-6;
  return same_result && (reaches || (near_hand && sennit.seconds <= 1.05 * loops.seconds));
}

}  // namespace sennit::bench

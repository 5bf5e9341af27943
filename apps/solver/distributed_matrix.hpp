#pragma once

#include <algorithm>
#include <sennit/comm.hpp>
#include <vector>

#include "apps/solver/copy_in.hpp"
#include "apps/solver/sliced_matrix.hpp"
#include "apps/solver/sparse_matrix.hpp"

namespace sennit::app {

/// A rank's rows, in two parts: the columns that it holds itself, whose product hides the messages,
/// and the rest, which need other ranks' entries of the vector.
class DistributedMatrix {
 public:
  /// Collective.
  DistributedMatrix(const Communicator& ranks, SparseMatrix matrix);

  void multiply(const View<double>& in, const View<double>& out) const;

 private:
  struct Rows {
    View<std::int64_t> start;
    View<std::int32_t> column;
    View<double> value;

    [[nodiscard]] Val<double> times(Index row, const View<double>& vector) const;
  };

  /// Returns the columns of `far_`, as numbered in the whole.
  std::vector<std::int32_t> split(SparseMatrix matrix);
  void ask_for(const std::vector<std::int32_t>& columns, const Share& share);

  Communicator ranks_;
  std::optional<SlicedMatrix> sliced_;
  Rows near_;  // unless they are sliced
  Rows far_;   // only those that have entries
  View<std::int32_t> far_rows_;
  View<std::int32_t> wanted_by_others_;
  std::vector<std::int64_t> counts_sent_;  // by rank
  std::vector<std::int64_t> counts_received_;
  View<double> outgoing_;
  View<double> ghosts_;
};

}  // namespace sennit::app

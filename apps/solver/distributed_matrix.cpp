#include "apps/solver/distributed_matrix.hpp"

namespace sennit::app {

DistributedMatrix::DistributedMatrix(const Communicator& ranks, SparseMatrix matrix)
    : ranks_(ranks) {
  const Share share = matrix.share;
  ask_for(split(std::move(matrix)), share);
}

std::vector<std::int32_t> DistributedMatrix::split(SparseMatrix matrix) {
  const Share& share = matrix.share;
  SparseMatrix far{share};
  std::vector<std::int32_t> far_rows;
  std::int64_t kept = 0;
  for (std::int64_t row = 0, k = 0; row < matrix.rows(); ++row) {
    for (; k < matrix.start[row + 1]; ++k) {
      if (share.holds(matrix.column[k])) {
        matrix.value[kept] = matrix.value[k];
        matrix.column[kept++] = static_cast<std::int32_t>(matrix.column[k] - share.first);
      } else {
        far.column.push_back(matrix.column[k]);
        far.value.push_back(matrix.value[k]);
      }
    }
    matrix.start[row + 1] = kept;
    if (std::ssize(far.column) == far.start.back()) continue;
    far.start.push_back(std::ssize(far.column));
    far_rows.push_back(static_cast<std::int32_t>(row));
  }
  matrix.column.resize(kept);
  matrix.value.resize(kept);

  std::vector<std::int32_t> columns = far.column;
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  for (std::int32_t& column : far.column)
    column = static_cast<std::int32_t>(std::ranges::lower_bound(columns, column) - columns.begin());
  const auto in_views = [](SparseMatrix& rows) {
    return Rows{copy_in("start", std::move(rows.start)), copy_in("column", std::move(rows.column)),
                copy_in("value", std::move(rows.value))};
  };
  sliced_ = SlicedMatrix::of<std::int64_t>(matrix.start, matrix.column, matrix.value);
  if (!sliced_) near_ = in_views(matrix);
  far_ = in_views(far);
  far_rows_ = copy_in("rows with ghosts", std::move(far_rows));
  return columns;
}

void DistributedMatrix::ask_for(const std::vector<std::int32_t>& columns, const Share& share) {
  for (int rank = 0; rank < ranks_.size(); ++rank) {
    const Share theirs(share.all, rank, ranks_.size());
    counts_received_.push_back(std::ranges::lower_bound(columns, theirs.end) -
                               std::ranges::lower_bound(columns, theirs.first));
  }
  const View<std::int64_t> asked = copy_in("asked", counts_received_), owed("owed", ranks_.size());
  all_to_all(ranks_, asked, owed);
  std::int64_t total = 0;
  for (const std::int64_t count : owed.host_read()) total += counts_sent_.emplace_back(count);
  wanted_by_others_ = View<std::int32_t>("wanted by others", total);
  all_to_all(ranks_, copy_in("ghost columns", columns), asked, wanted_by_others_, owed);
  for (std::int32_t& row : wanted_by_others_.host()) row -= static_cast<std::int32_t>(share.first);
  outgoing_ = View<double>("outgoing", total);
  ghosts_ = View<double>("ghosts", columns.size());
}

Val<double> DistributedMatrix::Rows::times(Index row, const View<double>& vector) const {
  Val<double> sum = 0;
  for (Index k : serial(start(row), start(row + 1))) sum += value(k) * vector(column(k));
  return sum;
}

void DistributedMatrix::multiply(const View<double>& in, const View<double>& out) const {
  if (outgoing_.size() > 0)
    parallel_for("pack", outgoing_.size(),
                 [&](Index k) { outgoing_(k) = in(wanted_by_others_(k)); });
  for (std::int64_t rank = 0, first = 0; rank < ranks_.size(); first += counts_sent_[rank++]) {
    if (counts_sent_[rank] > 0)
      send(ranks_, outgoing_.slice(first, first + counts_sent_[rank]), static_cast<int>(rank));
  }
  for (std::int64_t rank = 0, first = 0; rank < ranks_.size(); first += counts_received_[rank++]) {
    if (counts_received_[rank] > 0)
      recv(ranks_, ghosts_.slice(first, first + counts_received_[rank]), static_cast<int>(rank));
  }
  parallel_for("q = A p", out.size(),
               [&](Index i) { out(i) = sliced_ ? sliced_->times(i, in) : near_.times(i, in); });
  if (far_rows_.size() > 0)
    parallel_for("q += A ghosts", far_rows_.size(),
                 [&](Index k) { out(far_rows_(k)) += far_.times(k, ghosts_); });
}

}  // namespace sennit::app

// The syntax of Matrix Market files. What the entries must mean is up to the caller.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "apps/solver/line_reader.hpp"
#include "apps/solver/sparse_matrix.hpp"

namespace sennit::app {

class MatrixMarketReader {
 public:
  using Take = std::function<void(const Entry&)>;

  /// Reads as far as the size line.
  explicit MatrixMarketReader(const std::string& path);

  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] std::int64_t columns() const { return columns_; }
  [[nodiscard]] std::int64_t declared_entries() const { return declared_; }
  /// A vector is read as a matrix with one column.
  [[nodiscard]] bool is_vector() const { return vector_; }
  [[nodiscard]] bool symmetric() const { return symmetric_; }
  [[nodiscard]] const LineReader& lines() const { return lines_; }

  /// As stored, less an array's zeros.
  void read_entries(const Take& take);

 private:
  void read_banner();
  void respell_size_of_vector();
  void read_size();
  bool next_data_line();
  void split(std::string_view text);
  Entry coordinate_entry();
  void read_array(const Take& take);
  [[noreturn]] void fail_truncated(std::int64_t found) const;
  [[noreturn]] void fail_surplus() const;
  [[nodiscard]] std::int64_t integer(std::string_view word, std::string_view what) const;
  [[nodiscard]] std::int32_t index(std::string_view word, std::string_view what,
                                   std::int64_t limit) const;
  double real(std::string_view word);

  LineReader lines_;
  std::vector<std::string_view> words_;
  std::string respelled_;
  bool vector_ = false;
  bool array_ = false;
  bool pattern_ = false;
  bool symmetric_ = false;
  std::int64_t rows_ = 0;
  std::int64_t columns_ = 0;
  std::int64_t declared_ = 0;
};

}  // namespace sennit::app

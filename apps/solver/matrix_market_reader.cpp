#include "apps/solver/matrix_market_reader.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

namespace sennit::app {
namespace {

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v' || c == '\x1A'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

/// Short and printable, whatever the file holds.
std::string shown(std::string_view word) {
  constexpr std::size_t longest = 32;
  std::string text;
  for (const char c : word.substr(0, longest)) {
    text += c >= ' ' && c <= '~' ? std::string(1, c)
                                 : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
  }
  return fmt::format("\"{}{}\"", text, word.size() > longest ? "..." : "");
}

std::string_view without_plus(std::string_view word) {
  return word.size() > 1 && word[0] == '+' && word[1] != '-' ? word.substr(1) : word;
}

}  // namespace

MatrixMarketReader::MatrixMarketReader(const std::string& path) : lines_(path) {
  read_banner();
  read_size();
}

void MatrixMarketReader::split(std::string_view text) {
  words_.clear();
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t start = at;
    while (at < text.size() && !is_blank(text[at])) ++at;
    if (at > start) words_.push_back(text.substr(start, at - start));
  }
}

bool MatrixMarketReader::next_data_line() {
  while (lines_.next()) {
    const std::string_view line = lines_.line();
    split(line.substr(0, line.find('%')));
    if (!words_.empty()) return true;
  }
  return false;
}

void MatrixMarketReader::read_banner() {
  while (words_.empty() && lines_.next()) split(lines_.line());
  if (!words_.empty() && words_[0] == "%%") words_.erase(words_.begin());
  const std::string magic = words_.empty() ? "" : lower_case(words_[0]);
  if (magic.substr(std::min(magic.find_first_not_of('%'), magic.size())) != "matrixmarket") {
    lines_.fail(
        "the Matrix Market banner is missing, so the layout and symmetry are unknown; the file "
        "starts with {}, where it needs a line such as \"%%MatrixMarket matrix coordinate real "
        "symmetric\"",
        shown(lines_.line()));
  }
  vector_ = words_.size() > 1 && lower_case(words_[1]) == "vector";
  if (vector_ && words_.size() == 4) words_.emplace_back("general");  // it has no symmetry to tell
  if (words_.size() < 5)
    lines_.fail("the banner needs four words: matrix, the format, the field and the symmetry");
  const auto one_of = [&](int position, std::string_view expected,
                          std::initializer_list<std::string_view> allowed) {
    std::string word = lower_case(words_[position]);
    if (std::ranges::count(allowed, word) == 0) {
      lines_.fail("the banner has {} where it should have {}", shown(words_[position]), expected);
    }
    return word;
  };
  one_of(1, "matrix or vector", {"matrix", "vector"});
  array_ = one_of(2, "coordinate or array", {"coordinate", "array"}) == "array";
  const std::string field =
      one_of(3, "real, integer or pattern",
             {"real", "double", "integer", "unsigned-integer", "pattern", "complex"});
  if (field == "complex") lines_.fail("the matrix is complex; only real ones can be solved");
  pattern_ = field == "pattern";
  if (pattern_ && array_) lines_.fail("an array cannot be a pattern");
  const std::string symmetry =
      one_of(4, "general or symmetric", {"general", "symmetric", "hermitian", "skew-symmetric"});
  if (symmetry == "skew-symmetric") {
    lines_.fail(
        "the matrix is skew-symmetric, and so not symmetric; conjugate gradients needs a symmetric "
        "one");
  }
  symmetric_ = symmetry != "general";
  if (vector_ && symmetric_) lines_.fail("a vector cannot be {}; write general", symmetry);
}

/// As that of a matrix with one column.
void MatrixMarketReader::respell_size_of_vector() {
  if (array_ && words_.size() == 2) return;  // some write the column's 1 anyway
  if (words_.size() > 2) {
    lines_.fail("the size line of a vector should hold {}, but is {}",
                array_ ? "its length" : "its length and entries", shown(lines_.line()));
  }
  // Lis leaves out the number of entries, and lists every element.
  if (!array_ && words_.size() == 1) words_.push_back(words_[0]);
  words_.insert(words_.begin() + 1, "1");
}

void MatrixMarketReader::read_size() {
  // Some published files have a stray "!" here, on a line of its own or before the numbers.
  for (bool found = false; !found;) {
    if (!next_data_line()) lines_.fail("the file is truncated: it ends before the size line");
    const bool marked = words_[0].starts_with('!');
    if (marked) words_[0].remove_prefix(1);
    if (words_[0].empty()) words_.erase(words_.begin());
    found = !marked || (!words_.empty() && is_digit(words_[0][0]));
  }
  if (vector_) respell_size_of_vector();
  if (words_.size() != (array_ ? 2 : 3)) {
    lines_.fail("the size line should hold {}, but is {}",
                array_ ? "rows and columns" : "rows, columns and entries", shown(lines_.line()));
  }
  constexpr std::int64_t largest = std::numeric_limits<std::int32_t>::max();
  rows_ = integer(words_[0], "size");
  columns_ = integer(words_[1], "size");
  if (std::min(rows_, columns_) < 1 || std::max(rows_, columns_) > largest) {
    lines_.fail("the size {} x {} is out of range: each must be from 1 to {}", rows_, columns_,
                largest);
  }
  if (symmetric_ && rows_ != columns_) {
    lines_.fail("the matrix is rectangular ({} x {}), but a symmetric one is square", rows_,
                columns_);
  }
  if (array_) {
    declared_ = symmetric_ ? rows_ * (rows_ + 1) / 2 : rows_ * columns_;
  } else {
    declared_ = integer(words_[2], "size");
    if (declared_ < 0) lines_.fail("the size line gives a negative number of entries");
  }
}

std::int64_t MatrixMarketReader::integer(std::string_view word, std::string_view what) const {
  const std::string_view digits = without_plus(word);
  const char* last = digits.data() + digits.size();
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), last, number);
  if (error == std::errc::result_out_of_range)
    lines_.fail("the {} {} is out of range", what, shown(word));
  if (error != std::errc() || end != last)
    lines_.fail("the {} {} is not a whole number", what, shown(word));
  return number;
}

std::int32_t MatrixMarketReader::index(std::string_view word, std::string_view what,
                                       std::int64_t limit) const {
  const std::int64_t number = integer(word, what);
  if (number < 1 || number > limit)
    lines_.fail("the {} {} is out of range: they run from 1 to {}", what, number, limit);
  return static_cast<std::int32_t>(number - 1);
}

double MatrixMarketReader::real(std::string_view word) {
  // Fortran writes 1.5D+03, and for a long exponent drops the letter: 1.5-103.
  respelled_.clear();
  for (const char c : without_plus(word)) {
    const bool after_mantissa = !respelled_.empty() && is_digit(respelled_.back()) &&
                                respelled_.find('.') != std::string::npos;
    if ((c == '+' || c == '-') && after_mantissa) respelled_ += 'e';
    respelled_ += c == 'D' || c == 'd' ? 'e' : c;
  }
  const char* last = respelled_.data() + respelled_.size();
  double number = 0;
  const auto [end, error] = fast_float::from_chars(respelled_.data(), last, number);
  if (error == std::errc::invalid_argument || end != last) {
    lines_.fail("the value {} is not a number{}", shown(word),
                word.find(',') == std::string_view::npos
                    ? ""
                    : "; write decimals with a point, and no commas");
  }
  if (!std::isfinite(number))
    lines_.fail("the value {} is {}", shown(word),
                std::isnan(number) ? "NaN, which is not finite" : "not finite");
  return number;
}

void MatrixMarketReader::fail_truncated(std::int64_t found) const {
  lines_.fail("the file is truncated, or its size line is wrong: it ends after {} of {} entries",
              found, declared_);
}

void MatrixMarketReader::fail_surplus() const {
  lines_.fail("there are more entries than the {} that the size line gives", declared_);
}

Entry MatrixMarketReader::coordinate_entry() {
  const std::size_t indices = vector_ ? 1 : 2;
  if (pattern_ && words_.size() == indices + 1) {
    lines_.fail(
        "the banner says pattern, but this entry has a value; if the values are meant, change "
        "pattern to real");
  }
  const std::size_t expected = indices + (pattern_ ? 0 : 1);
  if (words_.size() != expected) {
    const char* of_vector = pattern_ ? "an index" : "an index and a value";
    const char* of_matrix = pattern_ ? "a row and a column" : "a row, a column and a value";
    lines_.fail("an entry should hold {}, but this is {}{}", vector_ ? of_vector : of_matrix,
                shown(lines_.line()), words_.size() < expected ? "; is the file truncated?" : "");
  }
  return {index(words_[0], vector_ ? "index" : "row index", rows_),
          vector_ ? 0 : index(words_[1], "column index", columns_),
          pattern_ ? 1 : real(words_[indices])};
}

void MatrixMarketReader::read_array(const Take& take) {
  Entry next{0, 0, 0};
  std::int64_t found = 0;
  while (next_data_line()) {
    // Several on a line would be rows as people write them, but an array runs down its columns.
    if (words_.size() > 1 && symmetric_)
      lines_.fail("a symmetric array holds one value on each line");
    for (const std::string_view word : words_) {
      if (found++ == declared_) fail_surplus();
      next.value = real(word);
      if (next.value != 0) take(next);
      if (++next.row < rows_) continue;
      ++next.column;
      next.row = symmetric_ ? next.column : 0;
    }
  }
  if (found < declared_) fail_truncated(found);
}

void MatrixMarketReader::read_entries(const Take& take) {
  if (array_) return read_array(take);
  std::int64_t found = 0;
  while (next_data_line()) {
    const Entry entry = coordinate_entry();
    if (found++ == declared_) fail_surplus();
    take(entry);
  }
  if (found < declared_) fail_truncated(found);
}

}  // namespace sennit::app

#pragma once

#include <zlib.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "apps/reject.hpp"

namespace sennit::app {

/// The lines of a text file, gzipped or not, with any line ending and any byte-order mark.
class LineReader {
 public:
  explicit LineReader(std::string path);

  /// False at the end of the file.
  bool next();
  [[nodiscard]] const std::string& line() const { return line_; }
  [[nodiscard]] std::int64_t line_number() const { return line_number_; }

  /// Rejects the file, naming the current line.
  template <class... Args>
  [[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) const {
    reject("{}: line {}: {}", path_, line_number_,
           fmt::format(format, std::forward<Args>(args)...));
  }

 private:
  bool refill();
  void recognise_start();

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::vector<char> buffer_;
  std::size_t position_ = 0;
  std::size_t filled_ = 0;
  bool utf16_ = false;
  bool after_carriage_return_ = false;
  std::string line_;
  std::int64_t line_number_ = 0;
};

}  // namespace sennit::app

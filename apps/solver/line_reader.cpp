#include "apps/solver/line_reader.hpp"

#include <cerrno>
#include <cstring>
#include <string_view>

namespace sennit::app {
namespace {

constexpr std::size_t buffer_bytes = 1 << 16;
constexpr std::size_t longest_line = 1 << 24;

}  // namespace

LineReader::LineReader(std::string path)
    : path_(std::move(path)), file_(gzopen(path_.c_str(), "rb"), gzclose), buffer_(buffer_bytes) {
  if (!file_) reject("{}: cannot open: {}", path_, std::strerror(errno));
  if (!refill()) reject("{}: the file is empty", path_);
  recognise_start();
}

void LineReader::recognise_start() {
  using namespace std::string_view_literals;
  constexpr std::size_t tar_magic_at = 257;
  const std::string_view start(buffer_.data(), filled_);
  if (start.size() > tar_magic_at && start.substr(tar_magic_at).starts_with("ustar") &&
      start.find('\0') < tar_magic_at) {
    reject("{}: this is a tar archive; unpack it, and give the .mtx file inside", path_);
  }
  for (const std::string_view magic : {"PK\3\4"sv, "BZh"sv, "\3757zXZ"sv, "\x28\xB5\x2F\xFD"sv}) {
    if (start.starts_with(magic))
      reject("{}: this is compressed, and not with gzip; unpack it first", path_);
  }
  if (start.starts_with("\xEF\xBB\xBF")) position_ = 3;
  utf16_ = start.starts_with("\xFF\xFE") || start.starts_with("\xFE\xFF");
  if (utf16_) position_ = 2;
}

bool LineReader::refill() {
  const int count = gzread(file_.get(), buffer_.data(), buffer_bytes);
  int code = Z_OK;
  gzerror(file_.get(), &code);
  if (code == Z_ERRNO) reject("{}: cannot read: {}", path_, std::strerror(errno));
  if (code == Z_BUF_ERROR) reject("{}: the gzip data is truncated", path_);
  if (count < 0) reject("{}: the gzip data is corrupt", path_);
  position_ = 0;
  filled_ = count;
  return count > 0;
}

bool LineReader::next() {
  line_.clear();
  bool ended = false;
  while (!ended && (position_ < filled_ || refill())) {
    const char c = buffer_[position_++];
    if (utf16_ && c == '\0') continue;  // leaves ASCII, which is all that can be data
    const bool second_half = c == '\n' && after_carriage_return_;
    after_carriage_return_ = c == '\r';
    if (second_half) continue;
    ended = c == '\n' || c == '\r';
    if (!ended) line_.push_back(c);
    if (line_.size() > longest_line) {
      ++line_number_;
      fail("the line is over {} MiB long; is this a text file?", longest_line >> 20);
    }
  }
  if (!ended && line_.empty()) return false;
  ++line_number_;
  return true;
}

}  // namespace sennit::app

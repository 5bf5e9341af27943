#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace sennit {

/// Of errno.
std::string last_system_error();

/// Owns a file descriptor, or holds -1.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  /// Another for the same file, clear of the low numbers, which a program may have closed and
  /// still print to.
  [[nodiscard]] Descriptor raised() const;
  /// To a file. False, with errno set, rather than a signal for a file that would grow too large.
  [[nodiscard]] bool write_all(std::string_view bytes) const;

 private:
  int number_;
};

}  // namespace sennit

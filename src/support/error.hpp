// Throwing: `fail` for users' mistakes and the machine's refusals, `ensure` for our own bugs.
#pragma once

#include <fmt/core.h>

#include <exception>
#include <string>
#include <string_view>

#include "sennit/detail/arguments.hpp"
#include "sennit/error.hpp"

namespace sennit {

/// The call that a message is about.
struct Source {
  const char* call = "";
  std::string label;
  detail::Location where{nullptr, 0};

  /// `"flux" (heat.cpp:41)`
  [[nodiscard]] std::string name() const;
  /// `[parallel_for "flux"] heat.cpp:41`
  [[nodiscard]] std::string heading() const;
};

/// Carries what a user's callback threw to the launch that caused it.
class Thrown : public Error {
 public:
  Thrown(const std::string& message, std::exception_ptr original)
      : Error(message), original_(std::move(original)) {}
  [[nodiscard]] const std::exception_ptr& original() const { return original_; }

 private:
  std::exception_ptr original_;
};

/// A transfer's failure that leaves no other rank waiting.
class Contained : public Error {
 public:
  using Error::Error;
};

/// A kernel has met a bad index, or an assertion of the user's has failed.
class FailedCheck : public Error {
 public:
  explicit FailedCheck(const std::string& message, bool of_assertion = false)
      : Error(message), is_assertion(of_assertion) {}

  bool is_assertion;
};

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void fail(const Source& source, fmt::format_string<Args...> format, Args&&... args) {
  fail("{}: {}", source.heading(), fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] void internal_error(std::string_view what);

inline void ensure(bool holds, std::string_view what) {
  if (!holds) internal_error(what);
}

}  // namespace sennit

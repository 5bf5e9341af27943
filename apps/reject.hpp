#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace sennit::app {

/// Bad usage or unreadable input.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw std::runtime_error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace sennit::app

#pragma once

#include <dlfcn.h>

#include <filesystem>

namespace sennit {

/// Found as the library is loaded, since its path may be relative, and the program may move.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): only if memory has run out
inline const std::filesystem::path library_folder = []() noexcept {
  Dl_info self{};
  dladdr(&library_folder, &self);
  std::error_code ignored;
  return std::filesystem::absolute(self.dli_fname ? self.dli_fname : "", ignored).parent_path();
}();

}  // namespace sennit

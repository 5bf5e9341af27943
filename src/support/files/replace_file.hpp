#pragma once

#include <filesystem>
#include <string_view>

namespace sennit {

/// At once, and readable by this user alone. With `durable`, a power cut cannot leave it half
/// written either. Returns false with errno set.
bool replace_file(const std::filesystem::path& path, std::string_view contents, bool durable);

}  // namespace sennit

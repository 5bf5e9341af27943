#pragma once

#include <string>
#include <string_view>

namespace sennit::app {

/// Rejects a path that `write_whole` plainly could not write, before any work is spent.
void check_can_write(const std::string& path);

/// Replaces the file at once, or leaves it as it was. A name that ends in .gz is compressed.
void write_whole(const std::string& path, std::string_view text);

}  // namespace sennit::app

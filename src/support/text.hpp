// Labels may hold any bytes. These keep them text in the formats that we write.
#pragma once

#include <string>
#include <string_view>

namespace sennit {

/// With its quotes. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);
/// For inside a quoted DOT label. Control characters become spaces.
std::string dot_text(std::string_view text);

/// "1 loop", "2 loops"
std::string counted(long count, std::string_view one, std::string_view many);

}  // namespace sennit

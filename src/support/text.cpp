#include "support/text.hpp"

#include <nlohmann/json.hpp>

namespace sennit {

std::string json_string(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string dot_text(std::string_view text) {
  std::string escaped;
  for (const char c : nlohmann::json::parse(json_string(text)).get<std::string>()) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    if (c == '&') escaped += "amp;";  // Graphviz reads entities even in a plain label
  }
  return escaped;
}

std::string counted(long count, std::string_view one, std::string_view many) {
  return std::to_string(count).append(" ").append(count == 1 ? one : many);
}

}  // namespace sennit

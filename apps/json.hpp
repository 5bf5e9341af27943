#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace sennit::app {

using Json = nlohmann::ordered_json;

/// Paths need not be UTF-8, but JSON must be.
inline void print_json(const Json& object) {
  fmt::print("{}\n", object.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace sennit::app

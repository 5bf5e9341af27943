// Plan files to the IR. A malformed file throws, with the place; a wrong plan does not.
#pragma once

#include <string>
#include <string_view>

#include "collective/ir.hpp"

namespace sennit::collective {

/// Detects the format.
Ir read_plan(std::string_view text);
/// Plain or gzipped.
Ir read_plan_file(const std::string& path);

Ir read_json(std::string_view text);
Ir read_xml(std::string_view text);

}  // namespace sennit::collective

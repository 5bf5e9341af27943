#include "backend/cuda/codegen/kernel_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>

namespace sennit::backend::cuda {
namespace {

std::string indented(std::string_view lines) {
  std::string text;
  for (std::size_t depth = 1; !lines.empty();) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    lines.remove_prefix(line.size() + 1);
    if (line.starts_with('}')) --depth;
    text += fmt::format("{:{}}{}\n", "", line.starts_with('#') ? 0 : 2 * depth, line);
    if (line.ends_with('{')) ++depth;
  }
  return text;
}

}  // namespace

std::string KernelText::definition(std::string_view name, const Constants& constants) const {
  constexpr unsigned least_bound = 256;  // so that smaller blocks share the usual one's code
  std::string lines = "wait_for_dependencies();\n";
  for (std::size_t k = 0; k < constants.size(); ++k) {
    if (const auto& bits = constants[k])
      lines += fmt::format("{} = {};  // until it is seen to change\n", numbers[k].name,
                           literal(numbers[k].type, *bits));
  }
  return fmt::format("extern \"C\" __global__ void __launch_bounds__({}) {}(\n    {}) {{\n{}}}\n",
                     std::max(dimensions.block[0], least_bound), name,
                     fmt::join(declarations, ",\n    "), indented(lines + body));
}

std::string_view module_preamble() {
  return "#include \"sennit_scan.cuh\"\n#include \"sennit_sort.cuh\"\n\nusing namespace sennit;\n";
}

}  // namespace sennit::backend::cuda

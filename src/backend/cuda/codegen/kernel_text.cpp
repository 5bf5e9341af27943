#include "backend/cuda/codegen/kernel_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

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

/// Gives `whole` the part's parameters under new names, and returns the part as a statement.
std::string call_of(const KernelText& part, std::size_t index, KernelText& whole) {
  const std::string prefix = fmt::format("k{}_", index);
  std::vector<std::string> arguments;
  for (const std::string& declaration : part.declarations) {
    const std::size_t name = declaration.rfind(' ') + 1;
    arguments.push_back(prefix + declaration.substr(name));
    whole.declarations.push_back(declaration.substr(0, name) + arguments.back());
  }
  for (KernelText::Number number : part.numbers) {
    number.name.insert(0, prefix);
    whole.numbers.push_back(std::move(number));
  }
  return fmt::format("[]({}) {{\n{}}}({});\n", fmt::join(part.declarations, ", "), part.body,
                     fmt::join(arguments, ", "));
}

}  // namespace

KernelText in_one_block(std::span<const KernelText* const> parts) {
  constexpr int warp_threads = 32;
  KernelText whole{.body = "launch_dependents();\n"};
  int threads = 1;
  int shared_bytes_a_warp = 0;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const KernelText& part = *parts[k];
    if (k > 0) whole.body += "__syncthreads();\n";
    whole.body += (part.has_one_thread() ? "if (threadIdx.x == 0) " : "") + call_of(part, k, whole);
    threads = std::max(threads, part.merged_block);
    shared_bytes_a_warp = std::max(shared_bytes_a_warp, part.shared_bytes_a_warp);
  }
  // A reduction's tree needs a power of two.
  whole.dimensions.block[0] = std::bit_ceil<unsigned>(threads);
  whole.dimensions.shared_bytes = whole.dimensions.block[0] / warp_threads * shared_bytes_a_warp;
  return whole;
}

KernelText with_epilogue(std::span<const KernelText* const> parts) {
  KernelText whole = *parts[0];
  for (std::size_t k = 1; k < parts.size(); ++k)
    whole.body += "if (has_result) " + call_of(*parts[k], k, whole);
  return whole;
}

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
  return "#include \"sennit_scan.cuh\"\n\nusing namespace sennit;\n";
}

}  // namespace sennit::backend::cuda

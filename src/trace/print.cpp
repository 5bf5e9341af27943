// A line is cut into pieces with one field each, so that it may have any number of them.
#include "trace/tracer.hpp"

namespace sennit::trace {
namespace {

/// Just past the first field of `format`; npos if it has none.
std::size_t end_of_field(std::string_view format) {
  std::size_t open = format.find('{');
  while (open != std::string_view::npos && format.substr(open).starts_with("{{"))
    open = format.find('{', open + 2);
  const std::size_t close = format.find('}', open);
  return close == std::string_view::npos ? close : close + 1;
}

}  // namespace

void Tracer::print(std::string_view format, std::span<const Operand> values) {
  const auto refuse = [&, whole = format](std::string_view why) {
    fail(*source_, "print(\"{}\", ...): {}", whole, why);
  };
  const auto add = [&](std::string text, Type type, Id value) {
    try {
      ir::with_type(type,
                    [&](auto zero) { return fmt::format(fmt::runtime(text), ir::widened(zero)); });
    } catch (const std::runtime_error& error) {
      refuse(error.what());
    }
    emit(ir::make(Kind::Print, type, {value}, trace_.raw.texts.size()));
    trace_.raw.texts.push_back(std::move(text));
  };
  for (const Operand& value : values) {
    const std::size_t end = end_of_field(format);
    if (end == std::string_view::npos) refuse("there are more values than {} fields");
    add(std::string(format.substr(0, end)), value.type, value_of(value, value.type));
    format.remove_prefix(end);
  }
  if (end_of_field(format) != std::string_view::npos)
    refuse("there are more {} fields than values");
  add(std::string(format) + (format.ends_with('\n') ? "" : "\n"), Type::Bool, none);
}

}  // namespace sennit::trace

#include "support/error.hpp"

namespace sennit {
namespace {

std::string place(const detail::Location& where) {
  const std::string_view path = where.file;
  return fmt::format("{}:{}", path.substr(path.find_last_of('/') + 1), where.line);
}

}  // namespace

std::string Source::name() const {
  if (where.file && label == place(where)) return label;  // as an array expression's is
  const std::string what = label.empty() ? std::string(call) : fmt::format("\"{}\"", label);
  return where.file ? fmt::format("{} ({})", what, place(where)) : what;
}

std::string Source::heading() const {
  const std::string what =
      label.empty() ? fmt::format("[{}]", call) : fmt::format("[{} \"{}\"]", call, label);
  return where.file ? fmt::format("{} {}", what, place(where)) : what;
}

void internal_error(std::string_view what) {
  fail("internal error in Sennit; please report it: {}", what);
}

void detail::throw_stored_bound(const char* what) {
  fail("a Scalar or Variable cannot bound {}; use a host integer", what);
}

void detail::throw_bound_too_large(std::uint64_t value) {
  fail("the bound or extent {} does not fit in int64_t; did an unsigned subtraction wrap?", value);
}

}  // namespace sennit

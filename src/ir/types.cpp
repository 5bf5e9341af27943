#include "ir/types.hpp"

#include <array>

namespace sennit::ir {

std::string_view name_of(Type type) {
  static constexpr std::array names{"bool", "i8",  "i16", "i32", "i64", "u8",  "u16",
                                    "u32",  "u64", "f32", "f64", "f16", "bf16"};
  return names.at(static_cast<std::size_t>(type));
}

std::string_view name_of(Combine combine) {
  static constexpr std::array names{"Sum",    "Prod",  "Min",    "Max",
                                    "BitAnd", "BitOr", "BitXor", "reducer"};
  return names.at(static_cast<std::size_t>(combine));
}

std::string_view name_of(AtomicOp op) {
  static constexpr std::array names{
      "add", "min", "max", "and", "or", "xor", "exchange", "compare_exchange", "load"};
  return names.at(static_cast<std::size_t>(op));
}

}  // namespace sennit::ir

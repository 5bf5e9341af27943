#include "comm/mpi/pmpi/datatypes.hpp"

#include <array>
#include <bit>
#include <vector>

namespace sennit::pmpi {
namespace {

using detail::Combine;
using detail::Type;
using Category = NamedType::Category;

/// The commonest first. It has no destructor, since a program may finalise MPI as it exits.
std::array<NamedType, 64> named_types;
int named_type_count = 0;

/// Fortran's sizes depend on its compiler, and an MPI built without Fortran lacks those types.
void learn(MPI_Datatype handle, Category category, bool is_signed = true) {
  int bytes = 0;
  if (handle == MPI_DATATYPE_NULL || PMPI_Type_size(handle, &bytes) != MPI_SUCCESS) return;
  const unsigned part = category == Category::Complex ? bytes / 2 : bytes;
  if (!std::has_single_bit(part) || part > 8) return;
  const int width = std::countr_zero(part);
  const Type first = is_signed ? Type::I8 : Type::U8;
  const Type type = category == Category::Floating || category == Category::Complex
                        ? (part == 4 ? Type::F32 : Type::F64)
                        : static_cast<Type>(static_cast<int>(first) + width);
  named_types.at(named_type_count++) = {handle, category, type, bytes};
}

}  // namespace

void learn_named_types() {
  using enum Category;
  learn(MPI_DOUBLE, Floating);
  learn(MPI_INT, Integer);
  learn(MPI_FLOAT, Floating);
  learn(MPI_BYTE, Byte, false);
  learn(MPI_CHAR, Other);
  for (MPI_Datatype type : {MPI_DOUBLE_PRECISION, MPI_REAL, MPI_REAL8, MPI_REAL4})
    learn(type, Floating);
  for (MPI_Datatype type :
       {MPI_LONG, MPI_INTEGER, MPI_LONG_LONG, MPI_INT64_T, MPI_INT32_T, MPI_INTEGER8, MPI_INTEGER4,
        MPI_SHORT, MPI_INT16_T, MPI_INT8_T, MPI_SIGNED_CHAR, MPI_AINT, MPI_OFFSET, MPI_COUNT})
    learn(type, Integer);
  for (MPI_Datatype type :
       {MPI_UNSIGNED_LONG, MPI_UNSIGNED, MPI_UNSIGNED_LONG_LONG, MPI_UINT64_T, MPI_UINT32_T,
        MPI_UINT16_T, MPI_UINT8_T, MPI_UNSIGNED_SHORT, MPI_UNSIGNED_CHAR})
    learn(type, Integer, false);
  for (MPI_Datatype type : {MPI_C_DOUBLE_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_DOUBLE_COMPLEX,
                            MPI_COMPLEX, MPI_CXX_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX})
    learn(type, Complex);
  for (MPI_Datatype type : {MPI_C_BOOL, MPI_CXX_BOOL}) learn(type, Logical, false);
}

const NamedType* named_type(MPI_Datatype datatype) {
  for (int k = 0; k < named_type_count; ++k) {
    if (named_types[k].handle == datatype) return &named_types[k];
  }
  return nullptr;
}

std::optional<detail::Reduction> reduction_of(const NamedType& type, MPI_Op op) {
  const bool is_integer = type.category == Category::Integer;
  const bool is_real = is_integer || type.category == Category::Floating;
  // Where a narrow integer overflows, some MPIs wrap and others saturate.
  const bool is_wide = is_real && type.bytes >= 4;
  const bool has_bits = is_integer || type.category == Category::Byte;
  const bool is_logical = type.category == Category::Logical;
  const auto by = [&](Combine combine) { return detail::Reduction{combine, type.type}; };
  if (op == MPI_SUM && (is_wide || type.category == Category::Complex)) return by(Combine::Sum);
  if (op == MPI_MAX && is_real) return by(Combine::Max);
  if (op == MPI_MIN && is_real) return by(Combine::Min);
  if (op == MPI_PROD && is_wide) return by(Combine::Prod);
  if ((op == MPI_BAND && has_bits) || (op == MPI_LAND && is_logical)) return by(Combine::And);
  if ((op == MPI_BOR && has_bits) || (op == MPI_LOR && is_logical)) return by(Combine::Or);
  if ((op == MPI_BXOR && has_bits) || (op == MPI_LXOR && is_logical)) return by(Combine::Xor);
  return {};
}

/// A type with no gaps may still list its bytes in another order, so one element is packed.
bool is_packed(MPI_Datatype datatype, std::int64_t bytes_each, MPI_Comm comm) {
  constexpr std::int64_t most_bytes_tried = 4096;
  MPI_Count first = 0, extent = 0, true_first = 0, true_extent = 0;
  check(PMPI_Type_get_extent_x(datatype, &first, &extent));
  check(PMPI_Type_get_true_extent_x(datatype, &true_first, &true_extent));
  if (true_first != 0 || true_extent != bytes_each || extent != bytes_each ||
      bytes_each > most_bytes_tried)
    return false;
  const auto bytes = static_cast<int>(bytes_each);
  std::vector<std::uint8_t> element(bytes), packed(bytes);
  for (const int shift : {0, 8}) {
    for (int at = 0; at < bytes; ++at) element[at] = static_cast<std::uint8_t>(at >> shift);
    int position = 0;
    check(PMPI_Pack(element.data(), 1, datatype, packed.data(), bytes, &position, comm));
    if (packed != element) return false;
  }
  return true;
}

}  // namespace sennit::pmpi

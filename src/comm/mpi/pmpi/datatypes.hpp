// MPI's datatypes and operations, in Sennit's terms.
#pragma once

#include <cstdint>
#include <optional>

#include "comm/mpi/pmpi/own_mpi.hpp"
#include "sennit/detail/types.hpp"

namespace sennit::pmpi {

/// A predefined datatype with no gaps.
struct NamedType {
  enum class Category : std::uint8_t { Integer, Floating, Complex, Logical, Byte, Other };

  MPI_Datatype handle;
  Category category;
  detail::Type type;  // of a part, if it is complex
  int bytes;
};

/// Once MPI is running.
void learn_named_types();
/// Null for any other.
const NamedType* named_type(MPI_Datatype datatype);
/// Empty unless MPI allows it, and every MPI gives the same as Sennit but for rounding.
std::optional<detail::Reduction> reduction_of(const NamedType& type, MPI_Op op);

/// Whether its elements lie in memory just as MPI would pack them. Errors go to `comm`.
bool is_packed(MPI_Datatype datatype, std::int64_t bytes_each, MPI_Comm comm);

}  // namespace sennit::pmpi

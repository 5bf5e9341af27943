// What another language's binding needs of sennit::comm besides the untyped entry points.
#pragma once

#include <string_view>

#include "sennit/detail/transfer.hpp"

namespace sennit::detail {

/// The binding has rejected a collective that the other ranks may go on to make.
SENNIT_API void refuse_collective(const CommunicatorRef& group, std::string_view cause);

/// The process will exit with `status`, which whoever calls MPI_Finalize cannot tell Sennit.
SENNIT_API void announce_exit_status(int status);

}  // namespace sennit::detail

// Lets a Communicator be made from an MPI_Comm.
#pragma once

#include <mpi.h>

#include "sennit/comm.hpp"

template <>
inline constexpr bool sennit::detail::is_mpi_communicator<MPI_Comm> = true;

#pragma once

#include "comm/mpi/driver.hpp"

namespace sennit::comm {

/// Whether a launcher started this process, or the program is linked with MPI, and so may call it.
bool is_mpi_wanted();

/// For the MPI that the program holds, or else for its launcher's. Throws if it was not built.
Driver& load_driver();
/// For when the launcher has started more ranks than MPI can find.
[[noreturn]] void fail_to_find_ranks();

}  // namespace sennit::comm

// The program's own MPI. The calls that preload.cpp defines must be reached round it.
#pragma once

#include <dlfcn.h>
#include <mpi.h>

namespace sennit::pmpi {

/// MPI has already told the communicator's error handler.
struct MpiError {
  int code;
};

inline void check(int code) {
  if (code != MPI_SUCCESS) throw MpiError{code};
}

inline void* own_library() noexcept {
  static void* const library = [] {
    Dl_info mpi{};
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_test_inter"), &mpi);
    return dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  }();
  return library;
}

/// Null if this MPI lacks it.
template <class Function>
Function* own(const char* name) noexcept {
  return reinterpret_cast<Function*>(dlsym(own_library(), name));
}

inline auto* const own_all_reduce = own<decltype(PMPI_Allreduce)>("PMPI_Allreduce");
inline auto* const own_all_gather = own<decltype(PMPI_Allgather)>("PMPI_Allgather");
inline auto* const own_probe = own<decltype(PMPI_Iprobe)>("PMPI_Iprobe");

}  // namespace sennit::pmpi

// sennit-c++ puts this folder first on the include path.
#pragma clang system_header

#include_next <Kokkos_Core.hpp>

#if KOKKOS_VERSION >= 30400
#include "sennit/plain/kokkos.hpp"
#endif

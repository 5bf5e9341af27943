# The Debian package, which `cpack` makes of what cmake/install.cmake installs.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Sennit project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Speeds up C++, Kokkos and MPI programs by fusing their loops")
set(CPACK_PACKAGE_DESCRIPTION "The C++ library with its headers, the sennit command, and sennit-c++,
a compiler driver that fuses the loops of unedited Kokkos programs.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS clang-19)
# It is not recommended, since it would replace the OpenMP of any other Clang.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS libomp-19-dev)
if("openmpi" IN_LIST SENNIT_MPI_FAMILIES)
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", openmpi-bin, libopenmpi-dev")
endif()
if("mpich" IN_LIST SENNIT_MPI_FAMILIES)
  string(APPEND CPACK_DEBIAN_PACKAGE_SUGGESTS ", mpich, libmpich-dev")
endif()
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/debian_depends.cmake)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)

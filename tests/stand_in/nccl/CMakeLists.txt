add_library(stand_in_nccl SHARED communicator.cpp layouts.cpp mesh.cpp nccl.cpp)
set_target_properties(stand_in_nccl PROPERTIES OUTPUT_NAME nccl SOVERSION 2
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/stand_in)
target_compile_options(stand_in_nccl PRIVATE -O1 -ffp-contract=off)
target_include_directories(stand_in_nccl PRIVATE .. ../../../src)
target_link_libraries(stand_in_nccl PRIVATE stand_in_support stand_in_cuda ${CMAKE_DL_LIBS})
target_link_options(stand_in_nccl PRIVATE LINKER:-z,nodelete LINKER:-z,defs)

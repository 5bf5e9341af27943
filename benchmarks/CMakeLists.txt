find_package(OpenMP REQUIRED COMPONENTS CXX)

# Built for this CPU, so these files use no template that other files might share. Elsewhere
# than on x86-64, Sennit's own vectors are those that every CPU has.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT CMAKE_CROSSCOMPILING)
  set(this_cpu -march=native)
endif()
file(GLOB baselines CONFIGURE_DEPENDS baselines/*.cpp)
set_source_files_properties(${baselines} PROPERTIES COMPILE_OPTIONS "-O3;${this_cpu}")
# These are vectorised explicitly; the compiler's attempts on the scalar parts only slow them.
set_property(SOURCE baselines/cg_by_hand.cpp APPEND PROPERTY COMPILE_OPTIONS -fno-tree-vectorize)

# g++ vectorises a loop only once its short inner loops are unrolled, and its maths cannot trap.
file(GLOB simulations CONFIGURE_DEPENDS baselines/simulations/*.cpp)
set(vectorising -O3 ${this_cpu} -fno-math-errno -fno-trapping-math)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  list(APPEND vectorising --param=max-completely-peeled-insns=20000
       --param=max-peel-branches=200 -Wno-unused-command-line-argument)
endif()
set_source_files_properties(${simulations} PROPERTIES COMPILE_OPTIONS "${vectorising}")

# The CUDA baselines are compiled at run time, as one program.
set(ptx_header_file ${PROJECT_SOURCE_DIR}/src/backend/cuda/headers/sennit_ptx.cuh)
file(READ ${ptx_header_file} ptx_header)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ptx_header_file})
foreach(name common loops elementwise_by_hand stencils_by_hand cg_by_hand)
  file(READ cuda/kernels/${name}.cu text)
  string(APPEND kernel_source "#line 1 \"${name}.cu\"\n${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cuda/kernels/${name}.cu)
endforeach()
configure_file(cuda/sources.hpp.in embedded/benchmarks/cuda/sources.hpp @ONLY)

file(GLOB sources CONFIGURE_DEPENDS *.cpp cuda/*.cpp)
add_library(sennit_benchmarks STATIC ${sources} ${baselines} ${simulations})
target_include_directories(sennit_benchmarks PUBLIC ${PROJECT_SOURCE_DIR}
                           PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
target_link_libraries(sennit_benchmarks PRIVATE sennit::sennit OpenMP::OpenMP_CXX found::sleef
                      ${CMAKE_DL_LIBS})

add_executable(limits_probe limits/probe.cpp)
target_include_directories(limits_probe PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(limits_probe PRIVATE sennit::sennit)

# These call MPI, so the command loads them only when they are asked for.
if(SENNIT_MPI_FAMILIES)
  file(GLOB rank_sources CONFIGURE_DEPENDS ranks/*.cpp)
  add_library(sennit_rank_bench MODULE ${rank_sources})
  set_target_properties(sennit_rank_bench PROPERTIES INSTALL_RPATH $ORIGIN)
  target_include_directories(sennit_rank_bench PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(sennit_rank_bench PRIVATE -fopenmp-simd)
  target_link_libraries(sennit_rank_bench PRIVATE sennit::comm)

  # It knows only MPI, and is run under `sennit mpi`.
  list(GET SENNIT_MPI_FAMILIES 0 family)
  add_executable(mpi_collectives mpi/collectives.cpp)
  target_compile_options(mpi_collectives PRIVATE -fopenmp-simd)
  target_link_options(mpi_collectives PRIVATE LINKER:--as-needed)
  target_link_libraries(mpi_collectives PRIVATE sennit_uses_${family} ${CMAKE_DL_LIBS})
endif()

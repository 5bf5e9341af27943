find_package(GTest REQUIRED)
find_program(SENNIT_PYTEST NAMES pytest-3 pytest REQUIRED)

# Test bodies only trace, so optimising them would buy nothing but a slower build.
set(CMAKE_CXX_FLAGS_RELEASE "-O0")
set(common SENNIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache SENNIT_VERIFY_IR=1)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources} ../src/backend/cpu/run/serial_fallback.cpp
               ../src/records/encoding.cpp)
target_link_libraries(unit_tests PRIVATE sennit_core GTest::gtest_main)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)

file(GLOB pass_sources CONFIGURE_DEPENDS passes/*.cpp)
add_executable(pass_tests ${pass_sources})
target_link_libraries(pass_tests PRIVATE sennit_core GTest::gtest_main)
add_test(NAME passes COMMAND pass_tests --gtest_brief=1)

file(GLOB collective_sources CONFIGURE_DEPENDS collective/*.cpp)
add_executable(collective_tests ${collective_sources})
target_link_libraries(collective_tests PRIVATE sennit_core GTest::gmock_main)
target_compile_definitions(collective_tests PRIVATE SENNIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_test(NAME collective COMMAND collective_tests --gtest_brief=1)

file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
add_executable(api_tests ${api_sources})
target_link_libraries(api_tests PRIVATE sennit::sennit GTest::gmock_main Threads::Threads)

function(add_api_test name filter)
  add_test(NAME api.${name} COMMAND api_tests --gtest_brief=1 --gtest_filter=${filter})
  set_tests_properties(api.${name} PROPERTIES ENVIRONMENT "${common};${ARGN}")
endfunction()
add_api_test(default -Checked.*:Tuning.*)
add_api_test(tuning Tuning.* SENNIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/tuning_cache)
add_api_test(five_threads -Checked.*:Tuning.* SENNIT_THREADS=5 SENNIT_VECTOR_BITS=256)
add_api_test(unfused -Checked.*:Large.* SENNIT_FUSE=0 SENNIT_THREADS=1 SENNIT_VECTOR_BITS=128)
add_api_test(narrow -Checked.*:Tuning.*:Large.* SENNIT_VECTOR_BITS=128)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_api_test(sse2 -Checked.*:Tuning.*:Large.* SENNIT_CPU=x86-64)
  add_api_test(avx_without_fma -Checked.*:Tuning.*:Large.* SENNIT_CPU=sandybridge)
endif()
add_api_test(reference -Checked.*:Large.* SENNIT_BACKEND=reference)
add_api_test(checked -Large.* SENNIT_CHECK=1)

file(GLOB random_sources CONFIGURE_DEPENDS random/*.cpp)
add_executable(digests ${random_sources})
target_link_libraries(digests PRIVATE sennit::sennit)

add_executable(probe system/probe.cpp)
target_link_libraries(probe PRIVATE sennit::sennit)

find_package(OpenMP REQUIRED COMPONENTS CXX)
add_executable(openmp_probe system/openmp_probe.cpp)
target_link_libraries(openmp_probe PRIVATE sennit::sennit OpenMP::OpenMP_CXX)

# scripts/fuzz builds these. Here they only give clang-tidy their flags.
foreach(reader matrix plan record)
  add_library(fuzz_${reader}_source OBJECT EXCLUDE_FROM_ALL fuzz/${reader}.cpp)
  target_include_directories(fuzz_${reader}_source PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(fuzz_${reader}_source PRIVATE sennit_core)
endforeach()

# tests/system builds these with sennit-c++. Here they only give clang-tidy their flags.
file(GLOB kokkos_sources CONFIGURE_DEPENDS kokkos/*.cpp system/kokkos_*.cpp ../benchmarks/kokkos/*.cpp)
add_library(kokkos_sources OBJECT EXCLUDE_FROM_ALL ${kokkos_sources})
set_target_properties(kokkos_sources PROPERTIES CXX_STANDARD 14)
target_include_directories(kokkos_sources SYSTEM PRIVATE /usr/include/trilinos)
target_include_directories(kokkos_sources PRIVATE ../include)
target_compile_options(kokkos_sources PRIVATE "SHELL:-include Kokkos_Core.hpp"
                       "SHELL:-include sennit/plain/kokkos.hpp")

add_executable(soak_probe system/soak_probe.cpp)
target_link_libraries(soak_probe PRIVATE sennit::sennit)

add_executable(tune_probe system/tune_probe.cpp)
target_link_libraries(tune_probe PRIVATE sennit::sennit Threads::Threads)
add_executable(faulty_worker system/faulty_worker.cpp)
target_include_directories(faulty_worker PRIVATE ../src)
target_link_libraries(faulty_worker PRIVATE sennit::sennit fmt::fmt)

# These link no MPI, so that they run under any launcher. tests/system starts them.
file(GLOB comm_sources CONFIGURE_DEPENDS comm/*.cpp)
add_executable(comm_tests ${comm_sources})
target_include_directories(comm_tests PRIVATE ../src)
target_link_libraries(comm_tests PRIVATE sennit::sennit GTest::gmock)
target_compile_definitions(comm_tests PRIVATE SENNIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(rank_probe system/rank_probe.cpp)
target_link_libraries(rank_probe PRIVATE sennit::sennit Threads::Threads)
foreach(family IN LISTS SENNIT_MPI_FAMILIES)
  add_executable(mpi_probe_${family} system/mpi_probe.cpp)
  target_link_libraries(mpi_probe_${family} PRIVATE sennit::sennit sennit_uses_${family} Threads::Threads)
endforeach()

# The CUDA tests need the toolkit's headers and NVRTC, but no GPU. Without them, they skip;
# as they do under ThreadSanitizer, whose hooks the stand-in defines for itself.
find_path(SENNIT_CUDA_TOOLKIT include/nvrtc.h NO_DEFAULT_PATH
          PATHS ${PROJECT_SOURCE_DIR}/build/cuda ENV CUDA_HOME /usr/local/cuda)
if(SENNIT_CUDA_TOOLKIT AND NOT CMAKE_CXX_FLAGS MATCHES "sanitize=thread")
  add_subdirectory(stand_in)
  file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp)
  add_executable(cuda_tests ${cuda_sources})
  target_include_directories(cuda_tests PRIVATE ../src)
  target_include_directories(cuda_tests SYSTEM PRIVATE ${SENNIT_CUDA_TOOLKIT}/include)
  target_link_libraries(cuda_tests PRIVATE sennit::sennit GTest::gmock_main ${CMAKE_DL_LIBS})
endif()

set(environment ${common} BUILD_DIR=${PROJECT_BINARY_DIR} PYTHONDONTWRITEBYTECODE=1)
file(GLOB system_tests CONFIGURE_DEPENDS system/test_*.py)
foreach(file IN LISTS system_tests)
  get_filename_component(name ${file} NAME_WE)
  string(REPLACE test_ system. name ${name})
  add_test(NAME ${name} COMMAND ${SENNIT_PYTEST} -q -rs -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
endforeach()

if(SENNIT_BUILD_PYTHON)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider
                               ${CMAKE_CURRENT_SOURCE_DIR}/python)
  list(APPEND environment PYTHONPATH=${PROJECT_BINARY_DIR}/python ${SENNIT_ASAN_ENVIRONMENT})
  set_tests_properties(python PROPERTIES ENVIRONMENT "${environment}")
endif()

# The longest start first.
set_tests_properties(system.ranks system.cuda_same system.kokkos PROPERTIES COST 100)

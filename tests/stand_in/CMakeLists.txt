cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(stand_in LANGUAGES CXX)
  set(CMAKE_CXX_STANDARD 20)
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(SENNIT_CUDA_TOOLKIT /usr/local/cuda CACHE PATH "The CUDA toolkit")
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
  enable_testing()
endif()

find_package(GTest REQUIRED)
find_package(Threads REQUIRED)
find_library(SLEEF_LIBRARY sleef REQUIRED)
find_program(STAND_IN_COMPILER g++ REQUIRED)  # clang turns wide accesses into memcpy

file(STRINGS ${SENNIT_CUDA_TOOLKIT}/include/cuda.h version REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9]+" version "${version}")
math(EXPR major "${version} / 1000")
math(EXPR minor "${version} % 1000 / 10")

add_library(stand_in_support OBJECT support.cpp)
set(driver_sources driver.cpp graphs.cpp grid.cpp intrinsics.cpp memory.cpp modules.cpp races.cpp
    sharing.cpp streams.cpp work.cpp)
add_library(stand_in_cuda SHARED ${driver_sources})
# A unity build lists no compile command for each file, and clang-tidy needs them.
add_library(stand_in_by_file OBJECT EXCLUDE_FROM_ALL ${driver_sources})
add_library(stand_in_nvrtc SHARED nvrtc.cpp)
set_target_properties(stand_in_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_target_properties(stand_in_nvrtc PROPERTIES OUTPUT_NAME nvrtc SOVERSION ${major})

foreach(target stand_in_support stand_in_by_file stand_in_cuda stand_in_nvrtc)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
                        CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/stand_in)
  target_compile_options(${target} PRIVATE -O2 -ffp-contract=off -fcf-protection=none)
  target_include_directories(${target} SYSTEM PUBLIC ${SENNIT_CUDA_TOOLKIT}/include)
endforeach()
foreach(target stand_in_cuda stand_in_nvrtc)
  target_link_libraries(${target} PRIVATE stand_in_support Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:-z,defs LINKER:-Bsymbolic)
endforeach()
foreach(target stand_in_cuda stand_in_by_file)
  target_compile_definitions(${target} PRIVATE STAND_IN_COMPILER="${STAND_IN_COMPILER}"
                             STAND_IN_SHIM="${CMAKE_CURRENT_SOURCE_DIR}/shim.cuh"
                             STAND_IN_SLEEF="${SLEEF_LIBRARY}")
endforeach()
target_compile_definitions(stand_in_nvrtc PRIVATE
    STAND_IN_NVRTC="${SENNIT_CUDA_TOOLKIT}/lib64/libnvrtc.so.${major}"
    STAND_IN_BUILTINS="${SENNIT_CUDA_TOOLKIT}/lib64/libnvrtc-builtins.so.${major}.${minor}")

add_executable(stand_in_tests self_test.cpp)
target_link_libraries(stand_in_tests PRIVATE stand_in_cuda stand_in_nvrtc GTest::gtest_main)
target_compile_definitions(stand_in_tests PRIVATE HERE="${CMAKE_CURRENT_SOURCE_DIR}")
add_test(NAME stand_in COMMAND stand_in_tests --gtest_brief=1)
if(CMAKE_CXX_FLAGS MATCHES "sanitize")  # they expect silence, and it warns of each switch of stacks
  set_tests_properties(stand_in PROPERTIES DISABLED ON)
endif()

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/nccl/CMakeLists.txt)
  add_subdirectory(nccl)
endif()

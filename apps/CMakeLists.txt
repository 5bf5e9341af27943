file(GLOB sources CONFIGURE_DEPENDS *.cpp plan/*.cpp solver/*.cpp)
list(FILTER sources EXCLUDE REGEX hand_over)
add_library(sennit_commands OBJECT ${sources})
target_include_directories(sennit_commands PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(sennit_commands PUBLIC sennit ${CMAKE_DL_LIBS} CLI11::CLI11 fmt::fmt
                      FastFloat::fast_float nlohmann_json::nlohmann_json ZLIB::ZLIB)

# The same commands with the benchmarks. It is installed beside the library.
file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cpp)
add_executable(sennit-bench ${bench_sources})
set_target_properties(sennit-bench PROPERTIES INSTALL_RPATH $ORIGIN
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_link_libraries(sennit-bench PRIVATE sennit_commands sennit_benchmarks)
if(TARGET sennit_rank_bench)
  add_dependencies(sennit-bench sennit_rank_bench)
endif()

add_executable(sennit_command hand_over.cpp)
set_target_properties(sennit_command PROPERTIES OUTPUT_NAME sennit)
target_link_libraries(sennit_command PRIVATE sennit_commands)
add_dependencies(sennit_command sennit-tune-worker sennit-bench sennit_pmpi)

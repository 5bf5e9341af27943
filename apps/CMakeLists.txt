find_package(CLI11 REQUIRED)
find_package(FastFloat REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(sennit_command ${sources})
set_target_properties(sennit_command PROPERTIES OUTPUT_NAME sennit)
target_link_libraries(sennit_command PRIVATE sennit_comm sennit_benchmarks ${CMAKE_DL_LIBS} CLI11::CLI11 fmt::fmt
                      FastFloat::fast_float nlohmann_json::nlohmann_json ZLIB::ZLIB)
add_dependencies(sennit_command sennit-tune-worker)
if(TARGET sennit_rank_bench)
  add_dependencies(sennit_command sennit_rank_bench)
endif()

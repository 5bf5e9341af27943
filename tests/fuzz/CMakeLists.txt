function(add_fuzzer name)
  add_executable(fuzz_${name} ${name}.cpp ${ARGN})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(fuzz_${name} PRIVATE sennit_core FastFloat::fast_float nlohmann_json::nlohmann_json)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endfunction()

set(solver ${PROJECT_SOURCE_DIR}/apps/solver)
add_fuzzer(matrix ${solver}/line_reader.cpp ${solver}/matrix_market.cpp ${solver}/matrix_market_reader.cpp
           ${solver}/sparse_matrix.cpp)
add_fuzzer(plan)
add_fuzzer(record ${PROJECT_SOURCE_DIR}/src/records/format.cpp)

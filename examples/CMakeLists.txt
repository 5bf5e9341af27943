add_executable(example_normalise normalise.cpp)
target_link_libraries(example_normalise PRIVATE sennit::sennit)

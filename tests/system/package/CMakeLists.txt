cmake_minimum_required(VERSION 3.20)
project(outside CXX)

find_package(sennit 0.1 REQUIRED)
add_executable(outside ../../../examples/normalise.cpp)
target_link_libraries(outside PRIVATE sennit::sennit)
add_executable(outside_on_ranks ../../../examples/senders.cpp)
target_link_libraries(outside_on_ranks PRIVATE sennit::comm)

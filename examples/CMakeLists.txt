foreach(name normalise heat compact nas lennard_jones)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE sennit::sennit)
endforeach()

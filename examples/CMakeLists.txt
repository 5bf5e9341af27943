foreach(name normalise heat compact nas lennard_jones butterfly)
  add_executable(example_${name} ${name}.cpp)
  target_link_libraries(example_${name} PRIVATE sennit::sennit)
endforeach()

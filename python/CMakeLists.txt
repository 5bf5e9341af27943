execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder})

# With this folder on PYTHONPATH, `import sennit` finds the modules here and the sources in place.
set(package ${CMAKE_CURRENT_BINARY_DIR}/sennit)
configure_file(in_place.py.in ${package}/__init__.py @ONLY)
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)

add_custom_target(python ALL)
if(TARGET sennit_command)
  add_dependencies(python sennit_command)
endif()

# Makes sennit._NAME and its stub from src/NAME. From Python 3.12, it is for the stable ABI.
function(sennit_add_module name optimisation)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  if(NOT sources)
    return()
  endif()
  set(module _${name})
  nanobind_add_module(${module} STABLE_ABI NB_DOMAIN sennit NB_SUPPRESS_WARNINGS NOMINSIZE NOSTRIP
                      ${sources})
  target_include_directories(${module} PRIVATE src ../src)
  target_compile_options(${module} PRIVATE ${optimisation} -fno-plt)
  target_link_libraries(${module} PRIVATE sennit)
  set_target_properties(${module} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package}
                        INSTALL_RPATH $ORIGIN/lib VISIBILITY_INLINES_HIDDEN ON)

  set(stub ${package}/${module}.pyi)
  file(GLOB patterns CONFIGURE_DEPENDS src/${name}/*.patterns)
  list(TRANSFORM patterns PREPEND --pattern-file= OUTPUT_VARIABLE pattern_options)
  add_custom_command(OUTPUT ${stub} DEPENDS ${module} write_stub.py ${patterns}
                     COMMAND ${CMAKE_COMMAND} -E env ${SENNIT_ASAN_ENVIRONMENT} ${Python_EXECUTABLE}
                             ${CMAKE_CURRENT_SOURCE_DIR}/write_stub.py ${stub} ${pattern_options})
  add_custom_target(python_${name} DEPENDS ${stub})
  if(NOT name STREQUAL core)
    add_dependencies(python_${name} python_core)  # whose types its signatures name
  endif()
  add_dependencies(python python_${name})
  if(SKBUILD)
    install(TARGETS ${module} LIBRARY DESTINATION sennit)
    install(FILES ${stub} DESTINATION sennit)
  endif()
endfunction()

sennit_add_module(core -O2)
sennit_add_module(collective -O1)
sennit_add_module(comm -O1)
sennit_add_module(cuda -O1)
add_dependencies(python_comm python_collective)  # whose Plan it takes
add_dependencies(python_core sennit-tune-worker)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    set_target_properties(${library} PROPERTIES COMPILE_WARNING_AS_ERROR OFF)
  endif()
endforeach()

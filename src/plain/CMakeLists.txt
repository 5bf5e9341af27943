# The compiler driver, its pass, and the small library that the programs it builds are linked with.
file(GLOB pass_sources CONFIGURE_DEPENDS pass/*.cpp)
add_library(sennit_pass MODULE ${pass_sources})  # Clang brings LLVM
target_include_directories(sennit_pass PRIVATE ..)
target_include_directories(sennit_pass SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

add_library(sennit_host SHARED host/heap.cpp)
target_include_directories(sennit_host PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
target_compile_options(sennit_host PRIVATE -ftls-model=initial-exec -fno-builtin)
target_link_libraries(sennit_host PRIVATE ${CMAKE_DL_LIBS})
target_link_options(sennit_host PRIVATE LINKER:-z,nodelete LINKER:--as-needed)

add_executable(sennit-c++ driver/main.cpp)
file(RELATIVE_PATH to_libraries /${CMAKE_INSTALL_BINDIR} /${CMAKE_INSTALL_LIBDIR})
file(RELATIVE_PATH to_headers /${CMAKE_INSTALL_BINDIR} /${CMAKE_INSTALL_INCLUDEDIR})
target_compile_definitions(sennit-c++ PRIVATE SENNIT_LIBRARIES="${to_libraries}"
                           SENNIT_HEADERS="${to_headers}" SENNIT_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang++"
                           SENNIT_LIBRARY="$<TARGET_SONAME_FILE_NAME:sennit>")
add_dependencies(sennit-c++ sennit sennit_pass sennit_host)

# Clang loads the pass, and any program may be linked with the library, so neither is sanitised.
foreach(target sennit_pass sennit_host)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()

# The build tree is laid out as an installation is.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include SYMBOLIC)

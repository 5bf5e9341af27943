set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# A launch makes many short calls, and reads several thread-local variables.
add_compile_options(-fno-semantic-interposition -fno-plt -ftls-model=local-dynamic)

# The layers that need no LLVM; the unit tests link them directly.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS support/*.cpp ir/*.cpp trace/*.cpp graph/*.cpp
     collective/*.cpp simulator/*.cpp passes/*.cpp backend/*/plan/*.cpp)
list(FILTER core_sources EXCLUDE REGEX "fork_safe_statics|no_static_destructors")
add_library(sennit_core OBJECT ${core_sources})
target_include_directories(sennit_core PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(sennit_core PRIVATE nlohmann_json::nlohmann_json found::xxhash)
target_compile_options(sennit_core PUBLIC -ffp-contract=off)  # the interpreter rounds as the IR says
target_link_libraries(sennit_core PUBLIC fmt::fmt pugixml::pugixml Threads::Threads ZLIB::ZLIB
                      found::sleef found::isl found::hwloc ${CMAKE_DL_LIBS})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS backend/*.cpp report/*.cpp records/*.cpp tune/*.cpp
     runtime/*.cpp comm/*.cpp plain/lift/*.cpp plain/own/*.cpp plain/run/*.cpp)
list(FILTER sources EXCLUDE REGEX "/tune/main/|/comm/mpi/|/backend/[a-z]+/plan/")
add_library(sennit SHARED ${sources} support/process/fork_safe_statics.cpp
            support/process/no_static_destructors.cpp)
add_library(sennit::sennit ALIAS sennit)
set_target_properties(sennit PROPERTIES VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_source_files_properties(runtime/api/info.cpp PROPERTIES
                            COMPILE_DEFINITIONS SENNIT_VERSION="${PROJECT_VERSION}")
target_compile_features(sennit PUBLIC cxx_std_20)
target_include_directories(sennit PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_include_directories(sennit SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})

# NVRTC is handed the headers that GPU code includes.
file(GLOB cuda_headers CONFIGURE_DEPENDS backend/cuda/headers/*.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${cuda_headers})
foreach(header IN LISTS cuda_headers)
  file(READ ${header} text)
  get_filename_component(name ${header} NAME)
  string(APPEND header_names "\"${name}\", ")
  string(APPEND header_texts "R\"cuda(${text})cuda\",\n")
endforeach()
file(CONFIGURE OUTPUT generated/cuda_headers.inc @ONLY CONTENT
     "constexpr std::array header_names{@header_names@};\nconstexpr std::array header_texts{@header_texts@};\n")
set_source_files_properties(backend/cuda/driver/nvrtc.cpp PROPERTIES
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

# LLVM is static and hidden, so that it cannot meet another copy in the process.
llvm_map_components_to_libnames(llvm_libraries orcjit passes nativecodegen bitreader)
target_link_libraries(sennit PRIVATE $<BUILD_INTERFACE:sennit_core>
                      $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ${llvm_libraries})
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# See support/process/fork_safe_statics.cpp.
set(wrap_guards LINKER:--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort)
set_target_properties(sennit PROPERTIES LINK_DEPENDS ${exports})
target_link_options(sennit PRIVATE LINKER:--version-script=${exports} LINKER:--exclude-libs,ALL
                    LINKER:--gc-sections LINKER:--as-needed LINKER:--build-id
                    LINKER:-Bsymbolic-functions LINKER:-z,nodelete ${wrap_guards}
                    LINKER:--wrap=__cxa_atexit)  # see support/process/no_static_destructors.cpp

# The library looks for it beside itself.
add_executable(sennit-tune-worker tune/main/worker.cpp)
set_target_properties(sennit-tune-worker PROPERTIES INSTALL_RPATH $ORIGIN
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_include_directories(sennit-tune-worker PRIVATE .)
target_link_libraries(sennit-tune-worker PRIVATE sennit fmt::fmt)

add_subdirectory(comm)
add_subdirectory(plain)

# What a wheel holds beside the Python sources and modules: sennit/lib and sennit/bin.

set(plugins ${SENNIT_MPI_PLUGINS})
if(TARGET sennit_rank_bench)
  list(APPEND plugins sennit_rank_bench)
endif()

# A wheel cannot hold links, so a library's one file has the name that is looked for.
get_target_property(soversion sennit SOVERSION)
set_target_properties(sennit PROPERTIES VERSION ${soversion} INSTALL_RPATH $ORIGIN)
# Unlike a RUNPATH, an RPATH also serves what its libraries need, as isl needs GMP.
target_link_options(sennit PRIVATE LINKER:--disable-new-dtags)
set_target_properties(sennit_command PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS sennit sennit-tune-worker sennit-bench ${plugins}
        LIBRARY DESTINATION sennit/lib NAMELINK_SKIP RUNTIME DESTINATION sennit/lib)
install(TARGETS sennit_command RUNTIME DESTINATION sennit/bin)

# It brings the libraries that a Linux system may lack. MPI and CUDA stay the user's own.
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES $<TARGET_FILE:sennit> EXECUTABLES $<TARGET_FILE:sennit-bench>
       PRE_EXCLUDE_REGEXES "^(ld-|libsennit)" "^lib(c|dl|gcc_s|m|mvec|pthread|rt|stdc\\+\\+|z)\\.so"
       RESOLVED_DEPENDENCIES_VAR libraries)
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    file(COPY_FILE ${library} ${CMAKE_INSTALL_PREFIX}/sennit/lib/${name})
  endforeach()
]])

# The terms of what is brought or compiled in, where the system keeps them as Debian does.
foreach(package llvm-19 libcli11 libfast-float libfmt libgmp libgomp libhwloc libisl libpugixml
                libsleef libtinfo libudev libxxhash libzstd nlohmann-json)
  file(GLOB terms /usr/share/doc/${package}*/copyright)
  if(terms)
    list(GET terms 0 first)
    install(FILES ${first} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/others RENAME ${package})
  endif()
endforeach()

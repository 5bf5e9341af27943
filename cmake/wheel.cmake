# What a wheel holds beside the Python sources and modules: sennit/lib, bin and include.

set(plugins ${SENNIT_MPI_PLUGINS})
if(TARGET sennit_rank_bench)
  list(APPEND plugins sennit_rank_bench)
endif()

# A wheel cannot hold links, so a library's one file has the name that is looked for.
get_target_property(soversion sennit SOVERSION)
set_target_properties(sennit PROPERTIES VERSION ${soversion} INSTALL_RPATH $ORIGIN)
set_target_properties(sennit_command PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
install(TARGETS sennit sennit-tune-worker sennit-bench sennit_host sennit_pass ${plugins}
        LIBRARY DESTINATION sennit/lib NAMELINK_SKIP RUNTIME DESTINATION sennit/lib)
install(TARGETS sennit_command sennit-c++ RUNTIME DESTINATION sennit/bin)
install(DIRECTORY include/sennit DESTINATION sennit/include)
add_dependencies(python sennit-c++)

install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/bundle.cmake)
install(CODE "set(patchelf \"${PATCHELF_PROGRAM}\")")
install(CODE [[
  set(package "${CMAKE_INSTALL_PREFIX}/sennit")
  file(GLOB installed "${package}/*.so" "${package}/bin/*" "${package}/lib/*")
  sennit_bundle("${patchelf}" "${package}/lib" LIBRARIES "$<TARGET_FILE:sennit>"
                EXECUTABLES "$<TARGET_FILE:sennit-bench>" INSTALLED ${installed})
]])

include(${CMAKE_CURRENT_LIST_DIR}/terms.cmake)
sennit_install_terms(${SKBUILD_METADATA_DIR}/licenses/others libgmp libgomp libhwloc libisl
                     libpugixml libsleef libtinfo libudev libzstd)

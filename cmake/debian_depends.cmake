# CPack runs this on the staged files. Its own call of dpkg-shlibdeps would take in the libraries
# that link an MPI, and so make each MPI a dependency. Those are loaded only under that MPI.

set(stage ${CPACK_TEMPORARY_DIRECTORY})
file(GLOB_RECURSE binaries ${stage}/usr/bin/* ${stage}/usr/lib/libsennit* ${stage}/usr/lib/sennit-*)
list(FILTER binaries EXCLUDE REGEX "/libsennit_(openmpi|mpich|rank_bench)\\.so$|\\.cmake$")

# It works only in a source package, and takes a folder with DEBIAN for the root of what is packed.
file(WRITE ${CPACK_TOPLEVEL_DIRECTORY}/debian/control "")
file(MAKE_DIRECTORY ${stage}/DEBIAN)
execute_process(COMMAND dpkg-shlibdeps -O --warnings=0 ${binaries}
                WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY} OUTPUT_VARIABLE found
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${stage}/DEBIAN)
string(REPLACE "shlibs:Depends=" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${found}")

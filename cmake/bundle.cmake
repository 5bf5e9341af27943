# Used as a wheel is installed. It brings into `folder` the libraries that a Linux system may lack.
# MPI and CUDA stay the user's own.
#
# Each gets a name of ours. A process loads one library of a name, so PyTorch would otherwise get
# our SLEEF, or we the hwloc of an MPI, whatever its version.
function(sennit_bundle patchelf folder)
  cmake_parse_arguments(PARSE_ARGV 2 built "" "" "LIBRARIES;EXECUTABLES;INSTALLED")
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${built_LIBRARIES} EXECUTABLES ${built_EXECUTABLES}
       PRE_EXCLUDE_REGEXES "^(ld-|libsennit)" "^lib(c|dl|gcc_s|m|mvec|pthread|rt|stdc\\+\\+|z)\\.so"
       RESOLVED_DEPENDENCIES_VAR libraries)
  set(files ${built_INSTALLED})
  foreach(library IN LISTS libraries)
    cmake_path(GET library FILENAME name)
    string(REPLACE .so -sennit.so ours ${name})
    file(COPY_FILE ${library} ${folder}/${ours})
    file(CHMOD ${folder}/${ours} PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
    execute_process(COMMAND ${patchelf} --set-soname ${ours} ${folder}/${ours} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${patchelf} --set-rpath $ORIGIN ${folder}/${ours} COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND renamings --replace-needed ${name} ${ours})
    list(APPEND files ${folder}/${ours})
  endforeach()
  foreach(file IN LISTS files)
    execute_process(COMMAND ${patchelf} ${renamings} ${file} COMMAND_ERROR_IS_FATAL ANY)
  endforeach()
endfunction()

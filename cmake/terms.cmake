# Installs the terms of what is compiled in, and of any other packages that are named, where the
# system keeps them as Debian does.
function(sennit_install_terms destination)
  foreach(package llvm-19 libcli11 libfast-float libfmt libxxhash nlohmann-json ${ARGN})
    file(GLOB terms /usr/share/doc/${package}*/copyright)
    if(terms)
      list(GET terms 0 first)
      install(FILES ${first} DESTINATION ${destination} RENAME ${package})
    endif()
  endforeach()
endfunction()

# Run while installing. Ships the sources, from which an engine for another PyTorch can be built, and writes the
# installation.json that python/graphstep/_installation.py reads.
cmake_policy(VERSION 3.25)

function(graphstep_install_sources root staging package layout environment)
  # Installs from one build folder share the staging folder.
  file(LOCK ${staging}.lock GUARD FUNCTION)
  file(REMOVE_RECURSE ${staging})
  set(parts CMakeLists.txt pyproject.toml README.md LICENSE app build_backend cmake core docs python resources sample_models views)
  list(TRANSFORM parts PREPEND ${root}/)
  file(COPY ${parts} DESTINATION ${staging}/graphstep PATTERN __pycache__ EXCLUDE)
  execute_process(COMMAND ${CMAKE_COMMAND} -E tar czf sources.tar.gz graphstep
    WORKING_DIRECTORY ${staging} COMMAND_ERROR_IS_FATAL ANY)

  # Engines are interchangeable if these agree.
  file(GLOB_RECURSE engine_sources ${root}/core/*.cpp ${root}/core/*.h ${root}/core/*.json)
  set(digests)
  foreach(source IN LISTS engine_sources)
    file(SHA256 ${source} digest)
    list(APPEND digests ${digest})
  endforeach()
  string(SHA256 digest "${digests}")
  string(TOLOWER ${layout} layout)
  string(REGEX REPLACE "[\"\\]" "\\\\\\0" environment "${environment}")
  file(WRITE ${staging}/installation.json
    "{\"layout\": \"${layout}\", \"sources\": \"${digest}\", \"environment\": \"${environment}\"}\n")

  file(INSTALL ${staging}/sources.tar.gz ${staging}/installation.json DESTINATION ${CMAKE_INSTALL_PREFIX}/${package})
  return(PROPAGATE CMAKE_INSTALL_MANIFEST_FILES)
endfunction()

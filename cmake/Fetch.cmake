# Fetching what the machine lacks.
set(GRAPHSTEP_FETCH MISSING CACHE STRING "Which libraries to fetch: MISSING, ALL or NONE")
if(NOT GRAPHSTEP_FETCH MATCHES "^(MISSING|ALL|NONE)$")
  message(FATAL_ERROR "GRAPHSTEP_FETCH must be MISSING, ALL or NONE, not ${GRAPHSTEP_FETCH}.")
endif()
set(fetched ${PROJECT_BINARY_DIR}/fetched)

# Sets `sources` to the folder that build_backend/graphstep_build/pins.py names.
function(graphstep_fetch name)
  if(GRAPHSTEP_FETCH STREQUAL "NONE")
    message(FATAL_ERROR "${name} was not found. Install it, or let it be fetched with -DGRAPHSTEP_FETCH=MISSING.")
  endif()
  if(NOT Python_EXECUTABLE)
    find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
  endif()
  execute_process(COMMAND ${Python_EXECUTABLE} -B -m graphstep_build.fetch ${name} ${fetched}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/build_backend OUTPUT_VARIABLE sources RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${name} could not be fetched.")
  endif()
  return(PROPAGATE sources)
endfunction()

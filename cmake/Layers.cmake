# graphstep_sources(TARGET FOLDERS ... MAY_INCLUDE ...) gives TARGET the sources in FOLDERS, and fails the
# build when one of them includes a layer that MAY_INCLUDE does not name. Linking alone cannot hold the
# layers apart, because a conda environment puts LibTorch's headers beside everyone else's.
function(graphstep_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FOLDERS;MAY_INCLUDE")
  set(sources)
  foreach(folder IN LISTS arg_FOLDERS)
    file(GLOB_RECURSE found CONFIGURE_DEPENDS ${folder}/*.cpp ${folder}/*.h)
    list(APPEND sources ${found})
  endforeach()

  set(stamp ${CMAKE_CURRENT_BINARY_DIR}/${target}.layers)
  add_custom_command(
    OUTPUT ${stamp}
    COMMAND ${CMAKE_COMMAND} "-DSOURCES=${sources}" "-DMAY_INCLUDE=${arg_MAY_INCLUDE}"
            -P ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
    COMMAND ${CMAKE_COMMAND} -E touch ${stamp}
    DEPENDS ${sources} ${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake
    COMMENT "Checking the includes of ${target}"
    VERBATIM)
  target_sources(${target} PRIVATE ${sources} ${stamp})
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
endfunction()

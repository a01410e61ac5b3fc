# What `cmake --install` lays out for each GRAPHSTEP_LAYOUT. core/base/installation.cpp finds the parts again.
if(POLICY CMP0177)
  cmake_policy(SET CMP0177 NEW)
endif()

set(engine_modules)
foreach(module graphstep_engine graphstep_cuda graphstep_virtual graphstep_runtime)
  if(TARGET ${module})
    list(APPEND engine_modules ${module})
  endif()
endforeach()

if(GRAPHSTEP_LAYOUT STREQUAL "ENGINE")
  set(package .)
elseif(GRAPHSTEP_LAYOUT MATCHES "WHEEL")
  # Beside the package and not in it, where the samples' frames would count as graphstep's own.
  set(programs graphstep.app)
  set(package graphstep)
else()
  set(programs .)
  set(package lib/graphstep/python/graphstep)
endif()

if(GRAPHSTEP_ENGINE)
  install(TARGETS ${engine_modules} LIBRARY DESTINATION ${package})
  install(FILES ${GRAPHSTEP_ENGINE_DIR}/built_for.json DESTINATION ${package})
endif()
if(fetched_libraries AND GRAPHSTEP_LAYOUT MATCHES "^(ENGINE|WHEEL)$")
  install(FILES ${fetched_libraries} DESTINATION ${package})
  set_property(TARGET ${engine_modules} PROPERTY INSTALL_RPATH $ORIGIN)
endif()
if(GRAPHSTEP_ENGINE AND NOT GRAPHSTEP_LAYOUT STREQUAL "APP")
  # Linking a module leaves its symbols unchecked. A build that does not load must fail now, not at its first use.
  add_custom_target(engine_loads ALL
    COMMAND ${Python_EXECUTABLE} -B -c
            "import sys; sys.path[0] = sys.argv[1]; from graphstep._engine import startup_problem; why = startup_problem(); sys.exit(why and 'graphstep cannot be built: ' + why)"
            ${GRAPHSTEP_PACKAGE_DIR}/..
    DEPENDS ${engine_modules} COMMENT "Loading the engine" VERBATIM)
endif()
if(GRAPHSTEP_LAYOUT STREQUAL "ENGINE")
  return()
endif()

set(executables graphstep)
if(GRAPHSTEP_WINDOW)
  list(APPEND executables graphstep-window)
endif()
install(TARGETS ${executables} RUNTIME DESTINATION ${programs}/bin)
install(DIRECTORY python/graphstep/ DESTINATION ${package}
  FILES_MATCHING PATTERN *.py PATTERN *.pyi PATTERN py.typed PATTERN __pycache__ EXCLUDE)
if(TARGET graphstep-window)
  install(FILES README.md DESTINATION ${programs}/share/graphstep/manual)
  install(DIRECTORY docs DESTINATION ${programs}/share/graphstep/manual)
endif()
install(DIRECTORY sample_models DESTINATION ${programs}/share/graphstep
  FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
install(CODE "
  include([[${CMAKE_CURRENT_LIST_DIR}/InstallSources.cmake]])
  graphstep_install_sources([[${PROJECT_SOURCE_DIR}]] [[${PROJECT_BINARY_DIR}/shipped]] ${package} ${GRAPHSTEP_LAYOUT}
                            [[${python_environment}]])")
if(GRAPHSTEP_LAYOUT STREQUAL "APP")
  install(FILES LICENSE DESTINATION share/doc/graphstep)
else()
  # pip uninstall leaves a folder behind unless a file lies directly in it.
  install(FILES LICENSE DESTINATION ${programs})
endif()
if(GRAPHSTEP_LAYOUT STREQUAL "WHEEL")
  set_property(TARGET ${executables} PROPERTY INSTALL_RPATH $ORIGIN/../../graphstep)
  return()
endif()

if(GRAPHSTEP_LAYOUT STREQUAL "BINARY_WHEEL")
  include(${CMAKE_CURRENT_LIST_DIR}/InstallPrebuilt.cmake)
  install(FILES resources/desktop/fonts.conf DESTINATION ${programs}/lib/graphstep/runtime/fonts)
elseif(GRAPHSTEP_WINDOW)
  install(FILES resources/desktop/graphstep.desktop DESTINATION share/applications)
  install(FILES resources/desktop/graphstep.xml DESTINATION share/mime/packages)
  install(FILES resources/icons/graphstep.svg DESTINATION share/icons/hicolor/scalable/apps)
  install(FILES resources/icons/graphstep.svg DESTINATION share/icons/hicolor/scalable/mimetypes
    RENAME application-x-graphstep.svg)
endif()
set(plugins)
if(GRAPHSTEP_WINDOW)
  cmake_path(ABSOLUTE_PATH QT6_INSTALL_PLUGINS BASE_DIRECTORY ${QT6_INSTALL_PREFIX} NORMALIZE OUTPUT_VARIABLE plugins)
endif()
set_target_properties(${executables} PROPERTIES
  INSTALL_RPATH $ORIGIN/../lib/graphstep/runtime/lib INSTALL_RPATH_USE_LINK_PATH OFF)
if(GRAPHSTEP_ENGINE)
  # PyTorch's libraries are loaded before the engine is.
  set_target_properties(${engine_modules} PROPERTIES INSTALL_RPATH $ORIGIN/../../runtime/lib)
  set_target_properties(graphstep_engine PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)
endif()
list(TRANSFORM executables PREPEND ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/)
install(CODE "
  include([[${CMAKE_CURRENT_LIST_DIR}/InstallRuntime.cmake]])
  graphstep_install_runtime(${programs} [[${executables}]] [[${plugins}]])
  include([[${CMAKE_CURRENT_LIST_DIR}/RefreshDesktop.cmake]])")

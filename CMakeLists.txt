cmake_minimum_required(VERSION 3.25)
file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(graphstep VERSION ${version} LANGUAGES CXX)

set(GRAPHSTEP_WINDOW ON CACHE STRING "Build the window: ON, OFF or AUTO (if Qt 6 and Graphviz are found)")
option(GRAPHSTEP_ENGINE "Build the engine (needs a Python with PyTorch)" ON)
option(GRAPHSTEP_TESTS "Build the tests and benchmarks" OFF)
set(GRAPHSTEP_LAYOUT APP CACHE STRING
  "What is installed: the desktop APP, the WHEEL that pip builds for one environment, the BINARY_WHEEL for any, or an ENGINE alone")
mark_as_advanced(GRAPHSTEP_LAYOUT)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Unlike a RUNPATH, an RPATH also serves the libraries' own dependencies and Qt's plugins.
add_link_options(LINKER:--disable-new-dtags)
if(NOT GRAPHSTEP_LAYOUT STREQUAL "APP")
  # Both folders are temporary.
  add_compile_options(-ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -ffile-prefix-map=${PROJECT_BINARY_DIR}=.)
endif()

# The programs find the engine and the samples relative to themselves, so the build tree has an
# installation's layout.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(GRAPHSTEP_PACKAGE_DIR ${PROJECT_BINARY_DIR}/lib/graphstep/python/graphstep)
# ./dev puts its second engine into the package of its first build, which then serves both PyTorches.
if(NOT GRAPHSTEP_ENGINE_DIR)
  set(GRAPHSTEP_ENGINE_DIR ${GRAPHSTEP_PACKAGE_DIR})
endif()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/graphstep)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/sample_models ${PROJECT_BINARY_DIR}/share/graphstep/sample_models SYMBOLIC)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/graphstep/manual)
foreach(part README.md docs)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${part} ${PROJECT_BINARY_DIR}/share/graphstep/manual/${part} SYMBOLIC)
endforeach()

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_custom_target(product)
add_subdirectory(core)
if(GRAPHSTEP_WINDOW)
  add_subdirectory(views)
endif()
if(NOT GRAPHSTEP_LAYOUT STREQUAL "ENGINE")
  add_subdirectory(app)
endif()
include(cmake/Install.cmake)
if(GRAPHSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

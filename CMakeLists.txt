cmake_minimum_required(VERSION 3.25)
project(graphstep VERSION 0.1.0 LANGUAGES CXX)

option(GRAPHSTEP_WINDOW "Build the window (needs Qt 6 and Graphviz)" ON)
option(GRAPHSTEP_ENGINE "Build the engine (needs a Python with PyTorch)" ON)
option(GRAPHSTEP_TESTS "Build the tests and benchmarks" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)

# The programs find the engine and the samples relative to themselves, so the build tree has an
# installation's layout.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(GRAPHSTEP_PACKAGE_DIR ${PROJECT_BINARY_DIR}/lib/graphstep/python/graphstep)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/graphstep)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/sample_models ${PROJECT_BINARY_DIR}/share/graphstep/sample_models SYMBOLIC)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_custom_target(product)
add_subdirectory(core)
if(GRAPHSTEP_WINDOW)
  add_subdirectory(views)
endif()
add_subdirectory(app)
if(GRAPHSTEP_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

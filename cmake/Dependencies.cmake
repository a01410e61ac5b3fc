find_package(Threads REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)

# For libraries that ship no CMake package.
function(graphstep_import_library target header)
  string(MAKE_C_IDENTIFIER ${target} variable)
  find_path(${variable}_INCLUDE_DIR ${header} REQUIRED)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${${variable}_INCLUDE_DIR})
  foreach(name IN LISTS ARGN)
    find_library(${name}_LIBRARY ${name} PATH_SUFFIXES graphviz REQUIRED)
    target_link_libraries(${target} INTERFACE ${${name}_LIBRARY})
  endforeach()
endfunction()

graphstep_import_library(external::sqlite sqlite3.h sqlite3)
graphstep_import_library(external::xxhash xxhash.h xxhash)
graphstep_import_library(external::simdjson simdjson.h simdjson)
graphstep_import_library(external::zlib_ng zlib-ng.h z-ng)
target_compile_definitions(external::zlib_ng INTERFACE WITH_GZFILEOP)
# glibc has iconv, but a conda environment's header names the functions of a library of its own.
find_library(ICONV_LIBRARY iconv)

if(GRAPHSTEP_WINDOW)
  find_package(Qt6 6.5 REQUIRED COMPONENTS Widgets Svg)
  graphstep_import_library(external::graphviz graphviz/gvc.h gvc cgraph gvplugin_dot_layout)
endif()

if(GRAPHSTEP_ENGINE)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
    OUTPUT_VARIABLE pybind11_from_pip OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(pybind11 CONFIG REQUIRED HINTS ${pybind11_from_pip})

  # Asked of PyTorch itself: its CMake package demands a CUDA toolkit whenever the build has CUDA.
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "import torch; print(torch.__path__[0], torch.__version__, int(torch.compiled_with_cxx11_abi()), torch.version.cuda or 0, sep=';', end='')"
    OUTPUT_VARIABLE torch_facts
    RESULT_VARIABLE torch_status)
  if(NOT torch_status EQUAL 0)
    message(FATAL_ERROR "${Python_EXECUTABLE} cannot import PyTorch. Choose another with -DPython_EXECUTABLE, "
                        "or build without the engine with -DGRAPHSTEP_ENGINE=OFF.")
  endif()
  list(POP_FRONT torch_facts torch_dir GRAPHSTEP_TORCH_VERSION torch_abi torch_cuda)
  if(GRAPHSTEP_TORCH_VERSION VERSION_LESS 2.11 OR NOT torch_abi)
    message(FATAL_ERROR "graphstep needs PyTorch 2.11 or later with the C++11 ABI, not ${GRAPHSTEP_TORCH_VERSION}.")
  endif()

  # pip keeps the headers inside the package, conda in the environment's prefix.
  cmake_path(SET torch_prefix NORMALIZE ${torch_dir}/../../../..)
  find_path(TORCH_INCLUDE_DIR ATen/ATen.h PATHS ${torch_dir}/include ${torch_prefix}/include NO_DEFAULT_PATH REQUIRED)
  add_library(external::torch INTERFACE IMPORTED)
  # pip's PyTorch brings the headers of another fmt than the one that spdlog is linked with, which must stay in front.
  get_target_property(spdlog_folders spdlog::spdlog INTERFACE_INCLUDE_DIRECTORIES)
  find_path(FMT_INCLUDE_DIR fmt/format.h HINTS ${spdlog_folders})
  if(FMT_INCLUDE_DIR)
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/spdlog_fmt)
    file(CREATE_LINK ${FMT_INCLUDE_DIR}/fmt ${PROJECT_BINARY_DIR}/spdlog_fmt/fmt SYMBOLIC)
    target_include_directories(external::torch INTERFACE ${PROJECT_BINARY_DIR}/spdlog_fmt)
  endif()
  target_include_directories(external::torch INTERFACE ${TORCH_INCLUDE_DIR} ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)
  foreach(name c10 torch_cpu torch_python)
    target_link_libraries(external::torch INTERFACE ${torch_dir}/lib/lib${name}.so)
  endforeach()
  include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)
endif()

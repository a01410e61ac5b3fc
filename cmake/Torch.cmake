# Defines external::torch, external::libtorch without its Python bindings, and pybind11::headers for the chosen Python.

# Asked of PyTorch itself: its CMake package demands a CUDA toolkit whenever the build has CUDA.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import json, runpy, sys, torch
fingerprint = json.dumps(runpy.run_path(sys.argv[1])['fingerprint']())
print('', torch.__path__[0], torch.__version__, int(torch.compiled_with_cxx11_abi()), torch.version.cuda or 0,
      int(torch.distributed.is_available()), sys.prefix, fingerprint, sep=';', end='')"
          ${PROJECT_SOURCE_DIR}/python/graphstep/_fingerprint.py
  OUTPUT_VARIABLE torch_facts
  RESULT_VARIABLE torch_status)
if(NOT torch_status EQUAL 0)
  message(FATAL_ERROR "${Python_EXECUTABLE} cannot import PyTorch. Choose another with -DPython_EXECUTABLE, "
                      "or build without the engine with -DGRAPHSTEP_ENGINE=OFF.")
endif()
# From the back, since starting Python may print something.
list(POP_BACK torch_facts torch_fingerprint python_environment torch_distributed torch_cuda torch_abi GRAPHSTEP_TORCH_VERSION torch_dir)
if(GRAPHSTEP_TORCH_VERSION VERSION_LESS 2.11 OR NOT torch_abi)
  message(FATAL_ERROR "graphstep needs PyTorch 2.11 or later with the C++11 ABI, not ${GRAPHSTEP_TORCH_VERSION}.")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
  ${torch_dir}/version.py ${PROJECT_SOURCE_DIR}/python/graphstep/_fingerprint.py)

# pip keeps the headers inside the package, conda in the environment's prefix.
cmake_path(SET torch_prefix NORMALIZE ${torch_dir}/../../../..)
find_path(TORCH_INCLUDE_DIR ATen/ATen.h PATHS ${torch_dir}/include ${torch_prefix}/include NO_DEFAULT_PATH REQUIRED)
add_library(external::libtorch INTERFACE IMPORTED)
# pip's PyTorch brings the headers of another fmt than the one that spdlog is linked with, which must stay in front.
if(FMT_INCLUDE_DIR)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/spdlog_fmt)
  file(CREATE_LINK ${FMT_INCLUDE_DIR}/fmt ${PROJECT_BINARY_DIR}/spdlog_fmt/fmt SYMBOLIC)
  target_include_directories(external::libtorch INTERFACE ${PROJECT_BINARY_DIR}/spdlog_fmt)
endif()
target_include_directories(external::libtorch INTERFACE ${TORCH_INCLUDE_DIR} ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)
foreach(name c10 torch_cpu)
  target_link_libraries(external::libtorch INTERFACE ${torch_dir}/lib/lib${name}.so)
endforeach()
add_library(external::torch INTERFACE IMPORTED)
target_link_libraries(external::torch INTERFACE external::libtorch ${torch_dir}/lib/libtorch_python.so)

# The pybind11 that PyTorch was built with is the best, and it mostly lies among PyTorch's headers.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import pybind11; print(pybind11.get_include(), end='')"
  OUTPUT_VARIABLE pybind11_from_pip ERROR_QUIET)
find_path(PYBIND11_INCLUDE_DIR pybind11/pybind11.h PATHS ${TORCH_INCLUDE_DIR} ${torch_prefix}/include ${pybind11_from_pip}
  NO_DEFAULT_PATH)
find_path(PYBIND11_INCLUDE_DIR pybind11/pybind11.h)
add_library(pybind11::headers INTERFACE IMPORTED)
if(PYBIND11_INCLUDE_DIR)
  target_include_directories(pybind11::headers INTERFACE ${PYBIND11_INCLUDE_DIR})
else()
  graphstep_fetch(pybind11)
  target_include_directories(pybind11::headers INTERFACE ${sources})
endif()

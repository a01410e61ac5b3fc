# Finds what core/cuda needs, if the chosen PyTorch has CUDA, and defines external::cuda. No CUDA code is compiled,
# so it needs headers but no nvcc. The libraries are the very files that PyTorch loads: a second CUPTI would see nothing.
set(GRAPHSTEP_CUDA AUTO CACHE STRING "Build the CUDA back end: AUTO (if PyTorch has CUDA), ON or OFF")

function(graphstep_without_cuda reason)
  if(GRAPHSTEP_CUDA STREQUAL "AUTO")
    message(WARNING "The CUDA back end is left out: ${reason}")
  else()
    message(FATAL_ERROR "The CUDA back end cannot be built: ${reason}")
  endif()
endfunction()

function(graphstep_find_cuda)
  execute_process(
    COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/find_cuda.py ${CUDAToolkit_ROOT}
    OUTPUT_VARIABLE found ERROR_VARIABLE problem RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    graphstep_without_cuda("${problem}")
    return()
  endif()
  list(POP_FRONT found cudart cupti)
  add_library(external::cuda_headers INTERFACE IMPORTED)
  target_include_directories(external::cuda_headers INTERFACE ${found})
  add_library(external::cuda INTERFACE IMPORTED)
  target_link_libraries(external::cuda INTERFACE
    external::cuda_headers external::torch ${torch_dir}/lib/libc10_cuda.so ${torch_dir}/lib/libtorch_cuda.so ${cudart} ${cupti})
endfunction()

if(GRAPHSTEP_CUDA AND torch_cuda)
  graphstep_find_cuda()
elseif(GRAPHSTEP_CUDA AND NOT GRAPHSTEP_CUDA STREQUAL "AUTO")
  graphstep_without_cuda("PyTorch ${GRAPHSTEP_TORCH_VERSION} has no CUDA.")
endif()

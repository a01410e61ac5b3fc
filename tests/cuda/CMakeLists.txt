# Holds the code that needs CUDA against the headers of both its releases, where PyTorch has no CUDA: a PyTorch for the CPU still ships its CUDA headers.
foreach(release 12 13)
  file(GLOB toolkit $ENV{GRAPHSTEP_CUDA_${release}_PREFIX}/targets/*-linux)
  if(NOT DEFINED ENV{GRAPHSTEP_CUDA_${release}_PREFIX} OR NOT toolkit)
    message(WARNING "core/cuda is not checked against CUDA ${release}, whose headers ./dev would provide")
    continue()
  endif()

  add_library(cuda_${release}_layer OBJECT)
  graphstep_sources(cuda_${release}_layer MAY_INCLUDE cuda torch FOLDERS
    ${PROJECT_SOURCE_DIR}/core/cuda ${PROJECT_SOURCE_DIR}/core/device/runtime ${PROJECT_SOURCE_DIR}/core/device/cuda_build)
  set_source_files_properties(${PROJECT_SOURCE_DIR}/core/device/runtime/unsupported.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(cuda_${release}_layer SYSTEM PRIVATE ${toolkit}/include)
  target_compile_definitions(cuda_${release}_layer PRIVATE C10_CUDA_NO_CMAKE_CONFIGURE_FILE)
  target_link_libraries(cuda_${release}_layer PRIVATE external::torch Python::Module)
  set_target_properties(cuda_${release}_layer PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

  add_executable(cupti_${release}_tests cupti_records_test.cpp ${PROJECT_SOURCE_DIR}/core/cuda/cupti_records.cpp)
  target_include_directories(cupti_${release}_tests PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(cupti_${release}_tests SYSTEM PRIVATE ${toolkit}/include)
  target_link_libraries(cupti_${release}_tests PRIVATE GTest::gtest_main ${toolkit}/lib/libcupti.so)
  add_test(NAME cupti_${release} COMMAND cupti_${release}_tests)
endforeach()

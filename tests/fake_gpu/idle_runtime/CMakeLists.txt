# A project of its own, since it needs only CUDA 13's headers. `./dev cuda` builds it, and tests/cuda includes it.
cmake_minimum_required(VERSION 3.25)
project(idle_runtime LANGUAGES CXX)

add_library(idle_runtime SHARED runtime.cpp cupti.cpp ../driver/fake_driver.cpp)
target_compile_features(idle_runtime PRIVATE cxx_std_20)
target_include_directories(idle_runtime PRIVATE ../../..)
target_include_directories(idle_runtime SYSTEM PRIVATE ${CUDA_13_INCLUDE_DIR})
# Once it is preloaded, it is also what PyTorch gets when it opens the driver.
set_target_properties(idle_runtime PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD OFF)

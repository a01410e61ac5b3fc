add_library(fake_driver STATIC)
graphstep_sources(fake_driver FOLDERS driver)

# PyTorch lets only one library be its CUDA device.
if(GRAPHSTEP_ENGINE AND NOT torch_cuda)
  Python_add_library(fake_device MODULE WITH_SOABI)
  graphstep_sources(fake_device FOLDERS device MAY_INCLUDE torch)
  target_link_libraries(fake_device PRIVATE fake_driver external::torch pybind11::headers)
  set_target_properties(fake_device PROPERTIES
    OUTPUT_NAME _fake_gpu LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/python UNITY_BUILD ON)
  file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fake-gpu-python
    CONTENT "#!/bin/sh
export PYTHONPATH=\"${CMAKE_CURRENT_BINARY_DIR}/python\${PYTHONPATH:+:$PYTHONPATH}\"
exec \"${Python_EXECUTABLE}\" \"${CMAKE_CURRENT_SOURCE_DIR}/fake_python.py\" \"$0\" \"$@\"
"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
endif()

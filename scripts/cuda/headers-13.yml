# CUDA's and CUPTI's headers, against which ./dev compiles core/cuda. They need no GPU and no driver.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=13.2
  - cuda-cudart-dev
  - cuda-crt-dev_linux-64
  - cuda-cupti-dev

# CUDA's and CUPTI's headers, against which ./dev compiles core/cuda. They need no GPU and no driver.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version=13.1  # the CUPTI of 13.2 overflows its stack where there is no driver
  - cuda-cudart-dev
  - cuda-crt-dev_linux-64
  - cuda-cupti-dev

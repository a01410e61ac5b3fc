# The tools that build the wheels. The compiler and glibc are the oldest that graphstep supports, so that what they
# make links and runs with any newer ones.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_impl_linux-64=12.4.0
  - sysroot_linux-64=2.28
  - patchelf=0.17.2
  - python=3.12.15
  - wheel
  - pip

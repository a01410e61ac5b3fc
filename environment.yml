# The development environment that ./dev creates. Changing this file makes ./dev create a new one.
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Engine and command line
  - python=3.12.15
  - pytorch-cpu=2.13.0
  - pybind11=3.0.4
  - spdlog=1.17.0
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  - libsqlite=3.54.1
  - xxhash=0.8.3
  - simdjson=4.6.11
  - zlib-ng=2.3.3
  # Window
  - qt6-main=6.12.0
  - libgl-devel=1.7.0
  - graphviz=14.1.2
  # Build
  - gxx=15.3.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  # Tests, checks and benchmarks
  - gtest=1.18.0
  - benchmark=1.9.5
  - pytest=9.1.1
  - pytest-xdist=3.8
  - torchvision=0.28.0
  - timm=1.0.27
  - transformers=5.17.0
  - safetensors=0.8.0
  - openssh=10.5p1  # the server that the tests of --host start
  - clang-tools=22.1.0
  - clang-22=22.1.0  # brings the built-in headers that clang-tidy needs
  - ruff=0.16.9
  - mypy=1.20.0
  - pip
  - pip:
      - expecttest==0.3.0  # PyTorch's OpInfo database imports it, and conda-forge lacks it

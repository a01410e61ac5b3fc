# Runs Perfetto's trace processor for the tests.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=22

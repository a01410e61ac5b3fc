# What a GPU host's bundle takes from conda-forge. This SQLite is the last that needs no ICU, and this
# simdjson was built for a libstdc++ as old as a host's may be.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - spdlog=1.17.0
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  - libsqlite=3.50.4
  - xxhash=0.8.3
  - simdjson=3.10.1
  - zlib-ng=2.2.4

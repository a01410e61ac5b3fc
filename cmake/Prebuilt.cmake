# For an ENGINE build from the binary wheel. Its folder GRAPHSTEP_PREBUILT holds all of the engine that does not depend on
# PyTorch, as InstallPrebuilt.cmake lays it out.
set(FMT_INCLUDE_DIR ${GRAPHSTEP_PREBUILT}/include)
add_library(external::spdlog INTERFACE IMPORTED)
target_include_directories(external::spdlog INTERFACE ${GRAPHSTEP_PREBUILT}/include)
target_compile_definitions(external::spdlog INTERFACE SPDLOG_COMPILED_LIB)
# Ahead of the folders of PyTorch and Python, where a conda environment may have other versions.
include_directories(BEFORE SYSTEM ${GRAPHSTEP_PREBUILT}/include)

set(fetched_libraries ${GRAPHSTEP_PREBUILT}/libgraphstep_sqlite.so)
foreach(name graphstep_core graphstep_driver)
  add_library(${name} STATIC IMPORTED)
  set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${GRAPHSTEP_PREBUILT}/lib${name}.a)
endforeach()
target_link_libraries(graphstep_core INTERFACE
  external::spdlog ${GRAPHSTEP_PREBUILT}/libfetched_spdlog.a ${fetched_libraries} Threads::Threads)

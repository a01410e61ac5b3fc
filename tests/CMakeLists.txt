find_package(GTest REQUIRED)

add_subdirectory(fuzz)

# `./dev test` builds and runs it once, with the sanitize preset.
add_executable(core_tests EXCLUDE_FROM_ALL)
graphstep_sources(core_tests FOLDERS core)
target_link_libraries(core_tests PRIVATE fuzz_targets graphstep_driver GTest::gtest_main)
target_precompile_headers(core_tests PRIVATE <gtest/gtest.h> <nlohmann/json.hpp> <spdlog/spdlog.h>)

if(NOT GRAPHSTEP_ENGINE OR NOT GRAPHSTEP_WINDOW)
  return()
endif()
find_package(Qt6 REQUIRED COMPONENTS Test)
add_subdirectory(cuda)

file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/virtual-gpu-python
  CONTENT "#!/bin/sh
export PYTHONPATH=\"\${PYTHONPATH:+$PYTHONPATH:}${PROJECT_BINARY_DIR}/lib/graphstep/python\"
exec python \"${PROJECT_SOURCE_DIR}/scripts/virtual_gpu/as_real_gpu.py\" \"$0\" \"$@\"
"
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

add_executable(op_table_query op_table/query.cpp)
target_link_libraries(op_table_query PRIVATE graphstep_core)

# From the sources, since ThreadSanitizer must see all the code that the threads run.
add_executable(stream_races races/stream_races.cpp ../core/streams/stream_workers.cpp
  ../core/analysis/streams/schedule.cpp ../core/analysis/streams/matching.cpp ../core/analysis/streams/reduction.cpp)
set_target_properties(stream_races PROPERTIES UNITY_BUILD OFF)
target_include_directories(stream_races PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(stream_races PRIVATE -fsanitize=thread -g)
target_link_options(stream_races PRIVATE -fsanitize=thread)
add_test(NAME no_races COMMAND stream_races)
add_test(NAME race_without_a_wait COMMAND stream_races --without-a-wait)
set_tests_properties(race_without_a_wait PROPERTIES PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race")
# Some kernels lay memory out in a way that ThreadSanitizer cannot run under.
set_tests_properties(no_races race_without_a_wait PROPERTIES
  SKIP_REGULAR_EXPRESSION "unexpected memory mapping;incompatible memory layout;memory layout is incompatible")

add_executable(window_tests)
graphstep_sources(window_tests FOLDERS window MAY_INCLUDE views qt)
target_link_libraries(window_tests PRIVATE graphstep_views GTest::gtest Qt6::Test)
target_precompile_headers(window_tests PRIVATE <QMainWindow> <QTest> <gtest/gtest.h> <nlohmann/json.hpp> <spdlog/spdlog.h>)
add_dependencies(window_tests product)
foreach(shard 0 1)
  add_test(NAME window_${shard} COMMAND window_tests)
  set_tests_properties(window_${shard} PROPERTIES
    ENVIRONMENT "CUDA_VISIBLE_DEVICES=;GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()

add_executable(screenshots EXCLUDE_FROM_ALL screenshots/screenshots.cpp window/driver.cpp)
set_target_properties(screenshots PROPERTIES UNITY_BUILD OFF)
target_compile_definitions(screenshots PRIVATE GRAPHSTEP_SOURCES="${PROJECT_SOURCE_DIR}")
target_link_libraries(screenshots PRIVATE graphstep_views GTest::gtest Qt6::Test)
add_dependencies(screenshots product)

add_subdirectory(${PROJECT_SOURCE_DIR}/benchmarks ${PROJECT_BINARY_DIR}/benchmarks)

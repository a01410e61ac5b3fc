add_library(fuzz_targets STATIC EXCLUDE_FROM_ALL)
graphstep_sources(fuzz_targets FOLDERS targets)
target_link_libraries(fuzz_targets PUBLIC graphstep_import PRIVATE external::xxhash)
target_compile_definitions(fuzz_targets PRIVATE GRAPHSTEP_RELEASED_FORMATS="${PROJECT_SOURCE_DIR}/tests/formats")

# It links only with the fuzz preset. The others define it so that clang-tidy reads it.
add_executable(fuzzer EXCLUDE_FROM_ALL)
graphstep_sources(fuzzer FOLDERS fuzzer)
target_link_libraries(fuzzer PRIVATE fuzz_targets)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

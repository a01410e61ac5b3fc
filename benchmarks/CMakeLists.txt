find_package(benchmark REQUIRED)

add_executable(alignment_benchmark)
graphstep_sources(alignment_benchmark FOLDERS .)
target_link_libraries(alignment_benchmark PRIVATE graphstep_core benchmark::benchmark_main)

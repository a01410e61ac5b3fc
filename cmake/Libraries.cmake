# Defines external::NAME for each small library: the machine's if it works, else a fetched one.
include(CheckCXXSourceCompiles)
file(REMOVE_RECURSE ${fetched}/include)

# Being found is not enough: a library may be too old, or need a newer C++ library than this compiler's.
# Sets `sources` if it had to be fetched, and then leaves it to the caller to fill external::NAME.
function(graphstep_library name found_target probe)
  add_library(external::${name} INTERFACE IMPORTED)
  set(sources "")
  set(works OFF)
  if(TARGET ${found_target} AND GRAPHSTEP_FETCH STREQUAL "NONE")
    set(works ON)
  elseif(TARGET ${found_target} AND GRAPHSTEP_FETCH STREQUAL "MISSING")
    set(CMAKE_REQUIRED_LIBRARIES ${found_target})
    check_cxx_source_compiles("${probe}" installed_${name}_works)
    set(works ${installed_${name}_works})
  endif()
  if(works)
    target_link_libraries(external::${name} INTERFACE ${found_target})
  else()
    graphstep_fetch(${name})
  endif()
  return(PROPAGATE sources)
endfunction()

# Ahead of every other folder, where a rejected version may lie beside a library that is in use.
function(graphstep_show_headers path name)
  cmake_path(GET name PARENT_PATH folder)
  file(MAKE_DIRECTORY ${fetched}/include/${folder})
  file(CREATE_LINK ${path} ${fetched}/include/${name} SYMBOLIC)
  include_directories(BEFORE SYSTEM ${fetched}/include)
endfunction()

function(graphstep_compile_library name source)
  add_library(fetched_${name} STATIC ${source})
  set_target_properties(fetched_${name} PROPERTIES UNITY_BUILD OFF)
  target_compile_options(fetched_${name} PRIVATE -w)
  target_link_libraries(external::${name} INTERFACE fetched_${name})
endfunction()

# Links a fetched shared library under a name of our own, so that the user's program never gets it for its own copy.
# Adds it to `fetched_libraries`, which are installed with the product.
function(graphstep_link_renamed name library)
  set(renamed ${fetched}/lib/libgraphstep_${name}.so)
  if(NOT EXISTS ${renamed})
    graphstep_fetch(patchelf)
    file(MAKE_DIRECTORY ${fetched}/lib)
    execute_process(COMMAND ${sources}/bin/patchelf --set-soname libgraphstep_${name}.so --output ${renamed} ${library}
      COMMAND_ERROR_IS_FATAL ANY)
  endif()
  target_link_libraries(external::${name} INTERFACE ${renamed})
  set(fetched_libraries ${fetched_libraries} ${renamed} PARENT_SCOPE)
endfunction()

find_package(spdlog QUIET)
graphstep_library(spdlog spdlog::spdlog [[
  #include <spdlog/spdlog.h>
  static_assert(SPDLOG_VERSION >= 11500);
  int main() { spdlog::info("{}", 1.5); }]])
if(sources)
  graphstep_show_headers(${sources}/include/spdlog spdlog)
  graphstep_fetch(fmt)
  graphstep_show_headers(${sources}/include/fmt fmt)
  graphstep_compile_library(spdlog ${CMAKE_CURRENT_LIST_DIR}/spdlog_definitions.cpp)
  target_compile_definitions(fetched_spdlog PUBLIC SPDLOG_COMPILED_LIB)
else()
  get_target_property(spdlog_folders spdlog::spdlog INTERFACE_INCLUDE_DIRECTORIES)
  find_path(FMT_INCLUDE_DIR fmt/format.h HINTS ${spdlog_folders})
endif()

find_package(nlohmann_json QUIET)
graphstep_library(nlohmann_json nlohmann_json::nlohmann_json [[
  #include <nlohmann/json_fwd.hpp>
  static_assert(NLOHMANN_JSON_VERSION_MAJOR == 3 && NLOHMANN_JSON_VERSION_MINOR >= 12);
  int main() {}]])
if(sources)
  graphstep_show_headers(${sources}/include/nlohmann nlohmann)
endif()

graphstep_import_library(installed::sqlite sqlite3.h sqlite3)
graphstep_library(sqlite installed::sqlite [[
  #include <sqlite3.h>
  static_assert(SQLITE_VERSION_NUMBER >= 3031000);
  int main() { return sqlite3_drop_modules(nullptr, nullptr); }]])
if(sources)
  graphstep_show_headers(${sources}/include/sqlite3.h sqlite3.h)
  graphstep_link_renamed(sqlite ${sources}/lib/libsqlite3.so)
endif()

graphstep_import_library(installed::xxhash xxhash.h xxhash)
graphstep_library(xxhash installed::xxhash [[
  #include <xxhash.h>
  static_assert(XXH_VERSION_NUMBER >= 800);
  int main() { return XXH3_64bits("", 0) == 0; }]])
if(sources)
  graphstep_show_headers(${sources}/include/xxhash.h xxhash.h)
  target_compile_definitions(external::xxhash INTERFACE XXH_INLINE_ALL)
endif()

if(GRAPHSTEP_LAYOUT STREQUAL "ENGINE")
  return()
endif()

find_package(CLI11 QUIET)
graphstep_library(CLI11 CLI11::CLI11 [[
  #include <CLI/Version.hpp>
  static_assert(CLI11_VERSION_MAJOR == 2 && CLI11_VERSION_MINOR >= 6);
  int main() {}]])
if(sources)
  graphstep_show_headers(${sources}/include/CLI CLI)
endif()

graphstep_import_library(installed::simdjson simdjson.h simdjson)
graphstep_library(simdjson installed::simdjson [[
  #include <simdjson.h>
  static_assert(simdjson::SIMDJSON_VERSION_MAJOR * 100 + simdjson::SIMDJSON_VERSION_MINOR >= 310);
  int main() { return simdjson::validate_utf8("", 0); }]])
if(sources)
  graphstep_show_headers(${sources}/simdjson.h simdjson.h)
  graphstep_compile_library(simdjson ${sources}/simdjson.cpp)
endif()

graphstep_import_library(installed::zlib_ng zlib-ng.h z-ng)
graphstep_library(zlib_ng installed::zlib_ng [[
  #define WITH_GZFILEOP
  #include <zlib-ng.h>
  int main() { return zng_gzclose(nullptr); }]])
target_compile_definitions(external::zlib_ng INTERFACE WITH_GZFILEOP)
if(sources)
  foreach(header zlib-ng.h zconf-ng.h zlib_name_mangling-ng.h)
    graphstep_show_headers(${sources}/include/${header} ${header})
  endforeach()
  graphstep_link_renamed(zlib_ng ${sources}/lib/libz-ng.so)
endif()

# glibc has iconv, but a conda environment's header names the functions of a library of its own.
find_library(ICONV_LIBRARY iconv)

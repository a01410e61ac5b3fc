# For a target that links no logging, but includes core/trace, whose types tell fmt how to print them.
function(graphstep_use_fmt_headers target)
  target_include_directories(${target} SYSTEM PRIVATE $<TARGET_PROPERTY:external::spdlog,INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:external::spdlog,INTERFACE_COMPILE_DEFINITIONS>)
endfunction()

# The stand-in for one release of CUDA's runtime.
function(graphstep_add_runtime target folder)
  add_library(${target} MODULE)
  graphstep_sources(${target} FOLDERS device/runtime MAY_INCLUDE cuda)
  graphstep_use_fmt_headers(${target})
  target_link_libraries(${target} PRIVATE graphstep_driver ${CMAKE_DL_LIBS})
  # Once it is loaded, it is also what PyTorch gets when it opens the driver.
  target_link_options(${target} PRIVATE LINKER:-soname,libcuda.so.1 LINKER:-Bsymbolic)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME stand_in_runtime LIBRARY_OUTPUT_DIRECTORY ${folder})
  set_source_files_properties(device/runtime/unsupported.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

if(GRAPHSTEP_CORE_FROM)
  # ./dev's further engines take these from its first build, since they do not depend on PyTorch.
  foreach(name graphstep_core graphstep_driver)
    add_library(${name} STATIC IMPORTED GLOBAL)
    set_target_properties(${name} PROPERTIES IMPORTED_LOCATION ${GRAPHSTEP_CORE_FROM}/core/lib${name}.a)
  endforeach()
  target_link_libraries(graphstep_core INTERFACE
    external::spdlog external::nlohmann_json Threads::Threads external::sqlite external::xxhash)
elseif(NOT GRAPHSTEP_PREBUILT)
  add_library(graphstep_core STATIC)
  graphstep_sources(graphstep_core FOLDERS base trace arrays timeline analysis streams triton gpu log rules acceptance report debugger protocol)
  target_link_libraries(graphstep_core
    PUBLIC external::spdlog external::nlohmann_json Threads::Threads
    PRIVATE external::sqlite external::xxhash)
  foreach(table analysis/op_table.json rules/library_fixes.json)
    cmake_path(GET table STEM name)
    file(READ ${table} text)
    file(CONFIGURE OUTPUT tables/${name}.inc CONTENT "R\"json(@text@)json\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
  endforeach()
  target_include_directories(graphstep_core PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/tables)
  target_precompile_headers(graphstep_core PRIVATE
    <algorithm> <filesystem> <map> <unordered_map> <variant> <nlohmann/json.hpp> <spdlog/spdlog.h>)
  set_source_files_properties(base/installation.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS
    "GRAPHSTEP_VERSION=\"${PROJECT_VERSION}\";GRAPHSTEP_BUILD_PYTHON=\"$<$<BOOL:${GRAPHSTEP_ENGINE}>:${Python_EXECUTABLE}>\"")

  add_library(graphstep_driver STATIC EXCLUDE_FROM_ALL)
  graphstep_use_fmt_headers(graphstep_driver)
  graphstep_sources(graphstep_driver FOLDERS device/driver)
endif()

# Apart from the core, so that the engine needs neither of its libraries.
if(NOT GRAPHSTEP_LAYOUT STREQUAL "ENGINE")
  add_library(graphstep_import STATIC)
  graphstep_sources(graphstep_import FOLDERS import export run remote)
  target_link_libraries(graphstep_import PUBLIC graphstep_core PRIVATE external::simdjson external::zlib_ng
    $<$<BOOL:${ICONV_LIBRARY}>:${ICONV_LIBRARY}>)
endif()

if(GRAPHSTEP_LAYOUT STREQUAL "BINARY_WHEEL")
  foreach(release 12 13)
    graphstep_add_runtime(graphstep_runtime_${release} ${PROJECT_BINARY_DIR}/cuda-${release})
    file(GLOB headers $ENV{GRAPHSTEP_CUDA_${release}_PREFIX}/targets/*-linux/include)
    target_include_directories(graphstep_runtime_${release} SYSTEM PRIVATE ${headers})
  endforeach()
endif()

if(GRAPHSTEP_ENGINE)
  Python_add_library(graphstep_engine MODULE WITH_SOABI)
  graphstep_sources(graphstep_engine FOLDERS engine MAY_INCLUDE engine torch)
  # PyTorch comes first, since the other libraries' folder may hold the headers of another PyTorch.
  target_link_libraries(graphstep_engine PRIVATE external::torch graphstep_core graphstep_driver pybind11::headers)
  target_precompile_headers(graphstep_engine PRIVATE
    <ATen/core/Tensor.h> <ATen/core/dispatch/Dispatcher.h> <nlohmann/json.hpp> <spdlog/spdlog.h>)
  set_target_properties(graphstep_engine PROPERTIES
    OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${GRAPHSTEP_ENGINE_DIR})
  target_compile_definitions(graphstep_engine PRIVATE GRAPHSTEP_TORCH_DISTRIBUTED=${torch_distributed})
  if(GRAPHSTEP_PREBUILT AND DEFINED ENV{CMAKE_BUILD_PARALLEL_LEVEL})
    # Each compiler run spends long on PyTorch's headers and templates, so the quickest build has one for each job.
    file(GLOB_RECURSE engine_files engine/*.cpp)
    list(LENGTH engine_files count)
    set(runs $ENV{CMAKE_BUILD_PARALLEL_LEVEL})
    if(runs LESS 2)
      set(runs 2)
    endif()
    math(EXPR batch "(${count} + ${runs} - 1) / ${runs}")
    set_target_properties(graphstep_engine PROPERTIES UNITY_BUILD_BATCH_SIZE ${batch} DISABLE_PRECOMPILE_HEADERS ON)
  endif()
  set_source_files_properties(engine/compat/python_frames.cpp PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
  add_dependencies(product graphstep_engine)

  if(TARGET external::cuda)
    Python_add_library(graphstep_cuda MODULE WITH_SOABI)
    graphstep_sources(graphstep_cuda FOLDERS cuda MAY_INCLUDE cuda torch)
    target_link_libraries(graphstep_cuda PRIVATE external::cuda)
    set_target_properties(graphstep_cuda PROPERTIES
      OUTPUT_NAME _cuda LIBRARY_OUTPUT_DIRECTORY ${GRAPHSTEP_ENGINE_DIR})
    add_dependencies(product graphstep_cuda)

    Python_add_library(graphstep_virtual MODULE WITH_SOABI)
    graphstep_sources(graphstep_virtual FOLDERS device/cuda_build MAY_INCLUDE cuda torch)
    target_link_libraries(graphstep_virtual PRIVATE external::cuda graphstep_driver)

    string(REGEX MATCH "^[0-9]+" release ${torch_cuda})
    if(GRAPHSTEP_PREBUILT AND EXISTS ${GRAPHSTEP_PREBUILT}/cuda-${release})
      install(FILES ${GRAPHSTEP_PREBUILT}/cuda-${release}/stand_in_runtime.so DESTINATION .)
    else()
      graphstep_add_runtime(graphstep_runtime ${GRAPHSTEP_ENGINE_DIR})
      target_link_libraries(graphstep_runtime PRIVATE external::cuda_headers)
      add_dependencies(graphstep_virtual graphstep_runtime)
    endif()
  elseif(NOT torch_cuda)
    Python_add_library(graphstep_virtual MODULE WITH_SOABI)
    graphstep_sources(graphstep_virtual FOLDERS device/cpu_build MAY_INCLUDE torch)
    # It is loaded before PyTorch's Python is.
    target_link_libraries(graphstep_virtual PRIVATE external::libtorch graphstep_driver pybind11::headers)
  endif()
  if(TARGET graphstep_virtual)
    set_target_properties(graphstep_virtual PROPERTIES
      OUTPUT_NAME _virtual LIBRARY_OUTPUT_DIRECTORY ${GRAPHSTEP_ENGINE_DIR})
    add_dependencies(product graphstep_virtual)
  endif()

  foreach(target graphstep_cuda graphstep_virtual)
    if(TARGET ${target})
      graphstep_use_fmt_headers(${target})
    endif()
  endforeach()

  file(CONFIGURE OUTPUT ${GRAPHSTEP_ENGINE_DIR}/built_for.json CONTENT "${torch_fingerprint}\n")
  set(package_sources ${PROJECT_SOURCE_DIR}/python/graphstep)
  file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${package_sources}
    ${package_sources}/*.py ${package_sources}/*.pyi ${package_sources}/py.typed)
  foreach(name IN LISTS package_files)
    cmake_path(GET name PARENT_PATH folder)
    file(MAKE_DIRECTORY ${GRAPHSTEP_PACKAGE_DIR}/${folder})
    file(CREATE_LINK ${package_sources}/${name} ${GRAPHSTEP_PACKAGE_DIR}/${name} SYMBOLIC)
  endforeach()
  # What pip would write, so that pytest finds the plugin in a build tree too.
  set(metadata ${GRAPHSTEP_PACKAGE_DIR}-${PROJECT_VERSION}.dist-info)
  file(CONFIGURE OUTPUT ${metadata}/METADATA CONTENT "Metadata-Version: 2.1\nName: graphstep\nVersion: ${PROJECT_VERSION}\n")
  file(CONFIGURE OUTPUT ${metadata}/entry_points.txt CONTENT "[pytest11]\ngraphstep = graphstep._pytest_plugin\n")
endif()

include(dependencies.cmake)
add_compile_options(-ffunction-sections -fdata-sections --embed-dir=${PROJECT_SOURCE_DIR})
# GCC 16 warns falsely about the frames of std::generator's coroutines.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete;-Wno-subobject-linkage>")

# The built-in map is parsed here, not at each run. A new file in config/ needs no other change.
add_library(dlmend_toml STATIC map/document.cc)
target_include_directories(dlmend_toml SYSTEM PRIVATE ${TOML_INCLUDE})
target_compile_options(dlmend_toml PRIVATE $<$<CONFIG:Release>:-O1>) # large, and seldom run
dlmend_share_headers(dlmend_toml resolver/map)
if(CMAKE_CROSSCOMPILING)
  set(compile_map ${CMAKE_CURRENT_BINARY_DIR}/compile_map)
  set(sources ${CMAKE_CURRENT_SOURCE_DIR}/map/compile_map.cc ${CMAKE_CURRENT_SOURCE_DIR}/map/document.cc)
  add_custom_command(OUTPUT ${compile_map} DEPENDS ${sources} VERBATIM
      COMMAND ${HOST_COMPILER} -std=c++23 -I${PROJECT_SOURCE_DIR} -idirafter ${TOML_INCLUDE}
              -o ${compile_map} ${sources})
else()
  set(compile_map dlmend_compile_map)
  add_executable(dlmend_compile_map map/compile_map.cc)
  target_link_libraries(dlmend_compile_map PRIVATE dlmend_toml)
endif()
file(GLOB map_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/config/*.toml)
add_custom_command(OUTPUT built_in_map.cc built_in_facts DEPENDS ${compile_map} ${map_files} VERBATIM
    COMMAND ${compile_map} built_in_map.cc built_in_facts ${map_files})
add_library(dlmend_built_in_map STATIC ${CMAKE_CURRENT_BINARY_DIR}/built_in_map.cc)
target_link_libraries(dlmend_built_in_map PUBLIC dlmend_toml)
set_target_properties(dlmend_built_in_map PROPERTIES UNITY_BUILD OFF)

# All layers, for the command, the tests and the fuzzers.
if(DLMEND_ONE_UNIT)
  add_library(dlmend_resolver STATIC)
  set_target_properties(dlmend_resolver PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_include_directories(dlmend_resolver PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(dlmend_resolver PUBLIC dlmend_built_in_map dlmend_dependencies dlmend_common)
else()
  add_library(dlmend_resolver INTERFACE)
  target_link_libraries(dlmend_resolver INTERFACE dlmend_commands)
endif()

# A layer is a directory. It sees the headers of the layers that it names, and no others.
function(dlmend_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/(main|libelf_gaps|document|compile_map)\\.cc$")
  if(DLMEND_ONE_UNIT)
    target_sources(dlmend_resolver PRIVATE ${sources})
    return()
  endif()
  list(TRANSFORM ARGN PREPEND dlmend_)
  add_library(dlmend_${name} STATIC ${sources})
  target_link_libraries(dlmend_${name} PUBLIC ${ARGN})
  dlmend_share_headers(dlmend_${name} resolver/${name})
  if(DLMEND_UNITY)
    set_target_properties(dlmend_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  elseif(name STREQUAL "base")
    # None of the project's own headers: a missing #include of one must fail to compile.
    target_precompile_headers(dlmend_base PRIVATE
        <algorithm> <functional> <generator> <map> <optional> <ranges> <set> <span> <variant>
        # GCC instantiates a precompiled header's templates again in each file, and Clang does not.
        "$<$<CXX_COMPILER_ID:Clang>:<nlohmann/json.hpp$<ANGLE-R>>" <absl/container/flat_hash_map.h>
        <absl/container/flat_hash_set.h> <absl/container/node_hash_map.h> <absl/status/statusor.h>
        <absl/strings/str_join.h> <absl/strings/str_replace.h> <absl/strings/str_split.h>)
  else()
    target_precompile_headers(dlmend_${name} REUSE_FROM dlmend_base)
  endif()
endfunction()

dlmend_layer(base dependencies common)
dlmend_layer(elf base)
dlmend_layer(ldso elf)
dlmend_layer(map base built_in_map)
dlmend_layer(places map elf)
dlmend_layer(packages base)
dlmend_layer(plan places ldso packages)
dlmend_layer(launch plan)
dlmend_layer(managers launch)
dlmend_layer(cures managers)
dlmend_layer(diagnose cures)
dlmend_layer(scan diagnose)
dlmend_layer(survey scan)
dlmend_layer(pasted survey)
dlmend_layer(summary base)
dlmend_layer(remedies scan)
dlmend_layer(render pasted summary remedies)
dlmend_layer(serve render)
dlmend_layer(indexer launch)
dlmend_layer(job serve)
dlmend_layer(fix job)
dlmend_layer(commands indexer fix)

add_executable(dlmend commands/main.cc)
target_link_libraries(dlmend PRIVATE dlmend_resolver)
target_compile_definitions(dlmend PRIVATE DLMEND_VERSION="${PROJECT_VERSION}")
target_link_options(dlmend PRIVATE LINKER:--gc-sections $<$<BOOL:${DLMEND_STATIC}>:-static-pie>)
set_target_properties(dlmend PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

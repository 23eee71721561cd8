# Finds the resolver's libraries, and gathers them in the target dlmend_dependencies.
#
# Debian's CMake targets for Abseil and toml++ are shared libraries, so Abseil comes through
# pkg-config, and toml++ is used as headers alone.
set(missing "")
find_package(PkgConfig QUIET)
if(NOT PKG_CONFIG_FOUND)
  list(APPEND missing pkg-config)
else()
  pkg_check_modules(ELF QUIET libelf)
  pkg_check_modules(ABSL QUIET absl_statusor absl_strings absl_str_format absl_flat_hash_map
                    absl_flat_hash_set absl_node_hash_map absl_cleanup absl_civil_time absl_time)
  if(NOT ELF_FOUND)
    list(APPEND missing libelf-dev zlib1g-dev)
  endif()
  if(NOT ABSL_FOUND)
    list(APPEND missing libabsl-dev)
  endif()
endif()

macro(need_header variable header package)
  find_path(${variable} ${header} ${ARGN})
  if(NOT ${variable})
    list(APPEND missing ${package})
  endif()
endmacro()
need_header(TOML_INCLUDE toml++/toml.h libtomlplusplus-dev)
need_header(CLI11_INCLUDE CLI/CLI.hpp libcli11-dev)
need_header(UTF8_INCLUDE utf8.h libutfcpp-dev PATH_SUFFIXES utf8cpp)
need_header(JSON_INCLUDE nlohmann/json.hpp nlohmann-json3-dev)

if(missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "dlmend needs packages that are not installed. On Debian or Ubuntu:\n"
                      "  apt-get install ${missing}\n")
endif()

add_library(dlmend_dependencies INTERFACE)
target_include_directories(dlmend_dependencies SYSTEM INTERFACE
    ${ELF_INCLUDE_DIRS} ${ABSL_INCLUDE_DIRS} ${TOML_INCLUDE} ${CLI11_INCLUDE} ${JSON_INCLUDE}
    ${UTF8_INCLUDE})
target_link_directories(dlmend_dependencies INTERFACE ${ELF_LIBRARY_DIRS} ${ABSL_LIBRARY_DIRS})
if(DLMEND_STATIC)
  set(libraries ${ELF_STATIC_LIBRARIES} ${ABSL_STATIC_LIBRARIES})
  list(REMOVE_DUPLICATES libraries)
  list(TRANSFORM libraries PREPEND "-l" REGEX "^[^-/]")
  add_library(dlmend_libelf_gaps STATIC elf/libelf_gaps.cc)
  target_link_libraries(dlmend_dependencies INTERFACE
      -Wl,--start-group ${libraries} -Wl,--end-group dlmend_libelf_gaps)
else()
  target_link_libraries(dlmend_dependencies INTERFACE ${ELF_LIBRARIES} ${ABSL_LIBRARIES})
endif()

# Enables the languages, rejects a compiler that is too old, and adapts conda-forge's GCC.
string(CONCAT compiler_help
    "To get GCC 16 from conda-forge, without root:\n"
    "  micromamba create -y -p ~/gcc16 -c conda-forge gxx=16 cmake=4.4\n"
    "  export PATH=~/gcc16/bin:$PATH\n"
    "Then configure again with `cmake --fresh`, or in an empty build directory.")
find_program(HOST_COMPILER NAMES c++ g++ clang++)
if(NOT HOST_COMPILER AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  message(FATAL_ERROR "dlmend needs GCC 16 or later, and found no C++ compiler.\n${compiler_help}")
endif()
enable_language(C CXX ASM)

set(minimum_version_GNU 16)
set(minimum_version_Clang 22) # for the sanitizers and the fuzzers
if(CMAKE_CROSSCOMPILING)
  set(minimum_version_GNU 15) # conda-forge's newest cross compiler for aarch64
endif()
set(minimum_version ${minimum_version_${CMAKE_CXX_COMPILER_ID}})
if(NOT minimum_version OR CMAKE_CXX_COMPILER_VERSION VERSION_LESS minimum_version)
  message(FATAL_ERROR "dlmend needs GCC ${minimum_version_GNU} or later, but ${CMAKE_CXX_COMPILER} is "
                      "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}.\n${compiler_help}")
endif()

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # By itself, Clang takes the libstdc++ of the distribution's GCC.
  find_program(DEFAULT_GXX g++)
  if(DEFAULT_GXX AND NOT CMAKE_CXX_FLAGS MATCHES "--gcc-install-dir")
    execute_process(COMMAND ${DEFAULT_GXX} -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
    cmake_path(GET libgcc PARENT_PATH gcc_install_directory)
    string(APPEND CMAKE_CXX_FLAGS " --gcc-install-dir=${gcc_install_directory}")
  endif()
  include(CheckSourceCompiles)
  check_source_compiles(CXX "#include <version>\nstatic_assert(_GLIBCXX_RELEASE >= 16); int main() {}"
                        HAVE_LIBSTDCXX_16)
  if(NOT HAVE_LIBSTDCXX_16)
    message(FATAL_ERROR "Clang needs the libstdc++ of GCC 16 or later.\n${compiler_help}")
  endif()
  return()
endif()

# conda-forge's GCC has a glibc of its own as its sysroot, which hides the system's -dev packages.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-sysroot OUTPUT_VARIABLE default_sysroot)
if(default_sysroot MATCHES "-conda-linux-gnu/sysroot" AND NOT CMAKE_SYSROOT)
  add_compile_options(--sysroot=/)
  add_link_options(--sysroot=/)
endif()

# It also adds its prefix as an RPATH to every link. A static PIE then crashes at startup, and the
# shim would change its host's search path. -dumpspecs has GCC's unmodified link command.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} "-###" input.o ERROR_VARIABLE link_command)
if(link_command MATCHES " \"?-rpath\"? ")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -dumpspecs OUTPUT_VARIABLE built_in_specs)
  string(REGEX MATCH "\\*link_command:\n.*" link_spec "${built_in_specs}")
  file(WRITE ${PROJECT_BINARY_DIR}/no-rpath.specs "${link_spec}")
  add_link_options(-specs=${PROJECT_BINARY_DIR}/no-rpath.specs)
endif()

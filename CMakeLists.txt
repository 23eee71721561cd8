cmake_minimum_required(VERSION 4.4)
project(dlmend VERSION 0.1.0 LANGUAGES NONE
        DESCRIPTION "Keeps a job from dying on a shared library")

include(packaging/compiler.cmake)

option(BUILD_TESTING "Build the tests" ON)
option(DLMEND_STATIC "Link the resolver statically, so that it runs on any glibc" ON)
option(DLMEND_WERROR "Treat warnings as errors" OFF)
option(DLMEND_UNITY "Compile each layer of the resolver as one file: faster from clean" ON)
option(DLMEND_ONE_UNIT "Compile the whole resolver as one file: the least CPU time" OFF)
option(DLMEND_SANITIZE "Build the resolver and its tests with ASan, UBSan and assertions" OFF)
option(DLMEND_FUZZ "Build the libFuzzer targets, under ASan and UBSan (needs Clang 22)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG" CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_SKIP_RPATH ON) # a static PIE with a RUNPATH crashes at start

set(DLMEND_ARCH ${CMAKE_SYSTEM_PROCESSOR})
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT DLMEND_ARCH MATCHES "^(x86_64|aarch64)$")
  message(FATAL_ERROR "dlmend runs on Linux with glibc, on x86_64 and aarch64")
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -Wno-cpp # Debian's Abseil includes <ciso646>
                    $<$<CXX_COMPILER_ID:Clang>:-Wno-c23-extensions> # #embed
                    $<$<BOOL:${DLMEND_WERROR}>:-Werror>)

if(DLMEND_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(DLMEND_SANITIZE OR DLMEND_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined
                   "$<$<CXX_COMPILER_ID:GNU>:-static-libasan;-static-libubsan>")
endif()
if(NOT DLMEND_STATIC) # the system's C++ runtime may be older than the compiler's
  add_link_options("$<$<LINK_LANGUAGE:CXX>:-static-libstdc++;-static-libgcc>")
endif()

# The compiler's libstdc++.a may bring debug information of its own, larger than the resolver.
string(TOUPPER ${CMAKE_BUILD_TYPE} build_type)
if(NOT "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}}" MATCHES "(^| )-g")
  add_link_options(LINKER:--strip-debug)
endif()

# Lets the users of `target` include `path`, and nothing else of the source tree. An #include against
# the direction of the layers therefore does not compile.
function(dlmend_share_headers target path)
  set(root ${PROJECT_BINARY_DIR}/include/${target})
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${path} ${root}/${path} SYMBOLIC)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${root})
  set_property(TARGET ${target} APPEND PROPERTY INCLUDE_DIRECTORIES ${root})
endfunction()

add_subdirectory(shim)
add_subdirectory(resolver)
include(packaging/install.cmake)
if(DLMEND_FUZZ OR BUILD_TESTING)
  add_subdirectory(tests/fuzz)
endif()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

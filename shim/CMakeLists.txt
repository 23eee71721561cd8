# The shim lives in other people's processes, so a sanitizer build leaves it alone, and it takes
# none of the fortified or asserting variants that would tie it to a new glibc or to libstdc++.
# On aarch64 the stack protector would tie it to glibc's ld.so, which a musl program lacks.
set(shim_options
    -fno-exceptions -fno-rtti -fno-threadsafe-statics -fasynchronous-unwind-tables
    -fvisibility=hidden -fno-plt -fno-sanitize=all -fno-lto -ffunction-sections
    -fno-stack-protector -fno-delete-null-pointer-checks -DDLMEND_IN_SHIM
    -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS -O2)
if(DLMEND_ARCH STREQUAL "x86_64")
  list(APPEND shim_options -fcf-protection=full)
  set(page_size 4096)
else()
  list(APPEND shim_options -mbranch-protection=standard -mno-outline-atomics)
  set(page_size 65536) # Kunpeng kernels use 64 kB pages
endif()
# No start files: they would bring nothing that we use, and may lack the CET and BTI notes.
set(shim_link_options
    -nostdlib -fno-sanitize=all
    LINKER:-z,defs,-z,now,-z,noseparate-code,-z,max-page-size=${page_size},--eh-frame-hdr)

add_library(dlmend_proxy MODULE proxy.S)
set_target_properties(dlmend_proxy PROPERTIES LINKER_LANGUAGE C)
target_link_options(dlmend_proxy PRIVATE ${shim_link_options} -s
                    LINKER:-e,trampoline,-z,norelro,--disable-new-dtags,-rpath,/placeholder)

dlmend_share_headers(dlmend_proxy shim/common)

# All that the resolver may include.
add_library(dlmend_common STATIC
    common/clone.S common/environment.cc common/log.cc common/spawn.cc
    common/standard_error.cc common/state.cc common/system.cc)
target_compile_options(dlmend_common PRIVATE ${shim_options})
dlmend_share_headers(dlmend_common shim/common)

add_library(dlmend_shim MODULE
    at_exit.cc back_ends.cc cache.cc caller.cc child.cc copied_strings.cc dlerror.cc entry.S exec.cc
    find_library.cc glibc.cc image.cc intercept.cc journal.cc load_trace.cc loader_lock.cc probe.cc
    redirection.cc repair.cc repaired_loads.cc request.cc runtime_rules.cc shell.cc startup.cc
    store_files.cc store_libraries.cc system_programs.cc)
dlmend_share_headers(dlmend_shim shim)
set(proxy_file ${CMAKE_CURRENT_BINARY_DIR}/libdlmend_proxy.so)
set(facts_file ${PROJECT_BINARY_DIR}/resolver/built_in_facts)
set_source_files_properties(entry.S PROPERTIES
    COMPILE_DEFINITIONS "PROXY_FILE=\"${proxy_file}\";FACTS_FILE=\"${facts_file}\""
    OBJECT_DEPENDS "${proxy_file};${facts_file}")
add_dependencies(dlmend_shim dlmend_proxy dlmend_built_in_map)
target_compile_options(dlmend_shim PRIVATE ${shim_options})
# With libc as the only library, a stray use of libstdc++ fails at link time.
target_link_libraries(dlmend_shim PRIVATE dlmend_common c)
target_link_options(dlmend_shim PRIVATE ${shim_link_options} LINKER:--gc-sections,-z,nodelete
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(dlmend_shim PROPERTIES
    OUTPUT_NAME dlmend
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

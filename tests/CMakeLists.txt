find_package(Catch2 QUIET)
if(NOT Catch2_FOUND)
  message(WARNING "The tests need Catch2 (apt-get install catch2), and are left out. "
                  "-DBUILD_TESTING=OFF leaves them out quietly.")
  return()
endif()

add_executable(load e2e/load.c)
target_compile_options(load PRIVATE -fno-sanitize=all)
target_link_options(load PRIVATE -fno-sanitize=all)
target_link_libraries(load PRIVATE ${CMAKE_DL_LIBS})

add_executable(unit_tests
    unit/elf_file_test.cc unit/graph.cc unit/loader_test.cc unit/map_test.cc unit/pasted_test.cc
    unit/property_test.cc unit/sandbox.cc unit/text_test.cc)
if(Catch2_VERSION_MAJOR LESS 3)
  target_sources(unit_tests PRIVATE unit/main.cc)
  set_source_files_properties(unit/main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_link_libraries(unit_tests PRIVATE Catch2::Catch2)
else()
  target_link_libraries(unit_tests PRIVATE Catch2::Catch2WithMain)
endif()
target_link_libraries(unit_tests PRIVATE dlmend_commands)
target_compile_options(unit_tests PRIVATE -O0) # they spend their time in other programs
target_compile_definitions(unit_tests PRIVATE
    LOAD_PROGRAM="$<TARGET_FILE:load>" SHIM="$<TARGET_FILE:dlmend_shim>")
if(DLMEND_STATIC)
  target_link_options(unit_tests PRIVATE -static-pie)
endif()
add_dependencies(unit_tests load dlmend dlmend_shim)

add_test(NAME parts COMMAND unit_tests ~[property])
add_test(NAME random_graphs COMMAND unit_tests [property])
file(GLOB groups CONFIGURE_DEPENDS e2e/cases/*.sh)
foreach(file IN LISTS groups)
  cmake_path(GET file STEM group)
  add_test(NAME e2e_${group} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/e2e/run ${PROJECT_BINARY_DIR} ${group})
  set_tests_properties(e2e_${group} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

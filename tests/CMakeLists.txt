option(TESSERA_FUZZ "Build the libFuzzer programs instead of the tests" OFF)
if(TESSERA_FUZZ)
  add_subdirectory(fuzz)
  return()
endif()

find_package(Catch2 QUIET)
if(NOT Catch2_FOUND)
  message(STATUS "Catch2 is not installed: the tests are not built")
  return()
endif()

# Optimizing Catch2's macros doubles the build time and finds nothing.
add_compile_options(-O0)
add_library(tessera_test_main STATIC support/main.cpp)
target_include_directories(tessera_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tessera_test_main PUBLIC Catch2::Catch2 tessera_options)
target_compile_definitions(tessera_test_main PUBLIC TESSERA_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
# Checking Catch2 itself for undefined behaviour would only slow the build of tools/sanitize.
target_compile_options(tessera_test_main PRIVATE -fno-sanitize=undefined)

# A Catch2 program for each folder of src/.
foreach(module base streams jinja chat records tokenize corpus token_files tensor linalg score model views eval shards commands api)
  file(GLOB sources CONFIGURE_DEPENDS ${module}/*.cpp)
  if(sources)
    add_executable(test_${module} ${sources})
    target_link_libraries(test_${module} PRIVATE tessera_test_main tessera_${module})
    add_test(NAME ${module} COMMAND test_${module})
  endif()
endforeach()

file(GLOB fuzz_targets CONFIGURE_DEPENDS fuzz/targets/*.cpp)
add_executable(test_fuzz_findings fuzz/replay.cpp ${fuzz_targets})
target_link_libraries(test_fuzz_findings PRIVATE tessera_test_main tessera_commands)
add_test(NAME fuzz_findings COMMAND test_fuzz_findings)

# Tests that run the binary as a user does, with NumPy as the float64 reference.
find_program(TESSERA_PYTHON python3 HINTS /usr/bin)
file(GLOB scripts CONFIGURE_DEPENDS cli/test_*.py)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE "test_" "cli." name ${name})
  add_test(NAME ${name} COMMAND ${TESSERA_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT TESSERA=$<TARGET_FILE:tessera>)
endforeach()

# The Python package's tests share those references, and say so where they have no package to import.
add_test(NAME python COMMAND ${TESSERA_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
set_tests_properties(python PROPERTIES ENVIRONMENT TESSERA=$<TARGET_FILE:tessera> SKIP_RETURN_CODE 5)

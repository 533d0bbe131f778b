cmake_minimum_required(VERSION 3.25)
project(tessera VERSION 0.2.0 LANGUAGES C CXX ASM
        DESCRIPTION "Exact, fast tokenizing, token debug files and tiled cross-entropy")

option(TESSERA_TESTS "Build the tests, where Catch2 is installed" ON)
option(TESSERA_WERROR "Treat compiler warnings in app/ and src/ as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# The programs and the shared library are linked from the same objects.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(tools/cmake/dependencies.cmake)
include(tools/cmake/modules.cmake)

add_subdirectory(src)
add_subdirectory(app/cli)
include(tools/cmake/arrow.cmake)
add_subdirectory(tools/benchmark)
include(tools/cmake/install.cmake)
include(tools/cmake/package.cmake)
if(TESSERA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

# Read by find_package(tessera). It defines tessera::tessera, which needs no other package.
include(${CMAKE_CURRENT_LIST_DIR}/tessera-targets.cmake)

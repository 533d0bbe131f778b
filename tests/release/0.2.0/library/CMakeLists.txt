cmake_minimum_required(VERSION 3.25)
project(perplexity LANGUAGES CXX)

find_package(tessera 0.2 REQUIRED)
add_executable(perplexity perplexity.cpp)
target_link_libraries(perplexity PRIVATE tessera::tessera)
target_compile_definitions(perplexity PRIVATE MODEL="${CMAKE_CURRENT_SOURCE_DIR}/../files/model")

cmake_minimum_required(VERSION 3.25)
project(perplexity LANGUAGES CXX)

find_package(tessera 0.1 REQUIRED)
add_executable(perplexity perplexity.cpp)
target_link_libraries(perplexity PRIVATE tessera::tessera)

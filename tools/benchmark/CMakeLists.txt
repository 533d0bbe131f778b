# Built on demand by the benchmark.
add_executable(scoring_probe EXCLUDE_FROM_ALL scoring_probe.cpp)
target_include_directories(scoring_probe PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(scoring_probe PRIVATE tessera_score)
set_target_properties(scoring_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Built on demand by tools/check/chat_templates.py.
add_executable(chat_probe EXCLUDE_FROM_ALL chat_probe.cpp)
target_link_libraries(chat_probe PRIVATE tessera_chat)
set_target_properties(chat_probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

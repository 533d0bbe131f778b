file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cpp)
# The Python module takes the parser and the progress bar from here too.
add_library(tessera_app STATIC ${sources})
target_include_directories(tessera_app PUBLIC .)
tessera_strict(tessera_app)
target_include_directories(tessera_app SYSTEM PRIVATE ${TOML_INCLUDE_DIR})
target_link_libraries(tessera_app PUBLIC tessera_commands PRIVATE CLI11::CLI11 ${SPDLOG_LIBRARY})

# The binaries differ only in their communicator: tessera_binary(NAME COMMUNICATOR [library...])
function(tessera_binary name communicator)
  add_executable(${name} main.cpp ${PROJECT_SOURCE_DIR}/src/shards/communicators/${communicator}.cpp)
  tessera_strict(${name})
  target_link_libraries(${name} PRIVATE tessera_app ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

tessera_binary(tessera none)
if(MPI_CXX_FOUND)
  tessera_binary(tessera-mpi mpi MPI::MPI_CXX)
endif()

# The man page, the reference, the completions and Python's functions, in the build's manual/.
file(GLOB sources CONFIGURE_DEPENDS manual/*.cpp)
add_executable(make_manual ${sources})
tessera_strict(make_manual)
target_link_libraries(make_manual PRIVATE tessera_app)

set(pages tessera.1 reference.md tessera.bash _tessera tessera.fish commands.py)
list(TRANSFORM pages PREPEND ${PROJECT_BINARY_DIR}/manual/)
add_custom_command(OUTPUT ${pages} DEPENDS make_manual
  COMMAND ${CMAKE_COMMAND} -E make_directory ${PROJECT_BINARY_DIR}/manual
  COMMAND make_manual ${PROJECT_BINARY_DIR}/manual)
add_custom_target(manual_pages ALL DEPENDS ${pages})

# What all of our own source is compiled with.
add_library(tessera_options INTERFACE)
target_include_directories(tessera_options INTERFACE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_include_directories(tessera_options SYSTEM INTERFACE ${HIGHWAY_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
target_compile_options(tessera_options INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers;-Wno-psabi>"
  # GCC 12 reports overlapping copies inside std::string that cannot happen.
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)
target_link_libraries(tessera_options INTERFACE fmt::fmt Threads::Threads)
if(fmt_VERSION VERSION_GREATER_EQUAL 12)
  # Keeps fmt::format in <fmt/core.h>, which with older versions is much the quicker header to compile.
  target_compile_definitions(tessera_options INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()

function(tessera_strict target)
  target_link_libraries(${target} PUBLIC tessera_options)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${TESSERA_WERROR})
endfunction()

# tessera_module(NAME [USES folder...] [LIBRARIES library...] [EXCEPT subfolder]): the library tessera_NAME, from src/NAME.
function(tessera_module name)
  cmake_parse_arguments(MODULE "" "EXCEPT" "USES;LIBRARIES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  if(MODULE_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "/${name}/${MODULE_EXCEPT}/[^/]*$")
  endif()
  add_library(tessera_${name} STATIC ${sources})
  list(TRANSFORM MODULE_USES PREPEND tessera_)
  target_link_libraries(tessera_${name} PUBLIC ${MODULE_USES} PRIVATE ${MODULE_LIBRARIES})
  tessera_strict(tessera_${name})
  # A kernel file includes itself once for each instruction set, so it cannot join a unity build.
  foreach(source ${sources})
    file(STRINGS ${source} is_kernel REGEX "foreach_target")
    if(is_kernel)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()

# tessera_embed(TARGET NAME FILE): builds FILE into TARGET, for TESSERA_EMBEDDED(NAME) in base/embedded.h.
function(tessera_embed target name file)
  get_filename_component(file ${file} ABSOLUTE)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_${name}.S)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/embedded.S.in ${source} @ONLY)
  set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS ${file})
  target_sources(${target} PRIVATE ${source})
endfunction()

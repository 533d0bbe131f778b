# The module that reads Parquet and Arrow, which the programs load on first use. It is built on the system's
# Apache Arrow where that is recent enough, or else on the pyarrow wheel that tools/setup has fetched.
set(TESSERA_PYARROW ${user_cache}/tessera/arrow CACHE PATH "A folder into which pip has installed pyarrow")

set(module_folder ${CMAKE_INSTALL_LIBDIR}/tessera)

find_package(Parquet QUIET)
if(Parquet_FOUND AND Parquet_VERSION VERSION_GREATER_EQUAL 23)
  set(arrow_libraries Parquet::parquet_shared Arrow::arrow_shared)
elseif(NOT CMAKE_CROSSCOMPILING)
  file(GLOB wheel_libraries CONFIGURE_DEPENDS
    ${TESSERA_PYARROW}/pyarrow/libparquet.so.* ${TESSERA_PYARROW}/pyarrow/libarrow.so.*)
  set(arrow_libraries ${wheel_libraries})
endif()
if(NOT arrow_libraries)
  message(WARNING "Apache Arrow was not found, so Parquet and Arrow files cannot be read. Run tools/setup build.")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/tables/arrow/*.cpp)
add_library(tessera_arrow MODULE ${sources})
tessera_strict(tessera_arrow)
target_link_libraries(tessera_arrow PRIVATE tessera_base nlohmann_json::nlohmann_json ${arrow_libraries})
target_link_options(tessera_arrow PRIVATE LINKER:--as-needed)
set_target_properties(tessera_arrow PROPERTIES PREFIX "" OUTPUT_NAME tessera-arrow
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} INSTALL_RPATH $ORIGIN)
add_dependencies(tessera tessera_arrow)
if(TARGET python)
  add_dependencies(python tessera_arrow)
endif()
if(TARGET tessera-mpi)
  add_dependencies(tessera-mpi tessera_arrow)
endif()
install(TARGETS tessera_arrow DESTINATION ${module_folder} COMPONENT main)

# The wheel is only a cache, so its two libraries are installed with the module.
if(wheel_libraries)
  target_include_directories(tessera_arrow SYSTEM PRIVATE ${TESSERA_PYARROW}/pyarrow/include)
  set_target_properties(tessera_arrow PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF)
  install(FILES ${wheel_libraries} DESTINATION ${module_folder} COMPONENT main)
endif()

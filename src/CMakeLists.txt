tessera_module(base LIBRARIES ${CMAKE_DL_LIBS} PkgConfig::pcre2)
target_link_libraries(tessera_base PUBLIC nlohmann_json::nlohmann_json)
set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS TESSERA_VERSION="${PROJECT_VERSION}")
file(RELATIVE_PATH from_programs ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/tessera)
set_source_files_properties(base/private_library.cpp PROPERTIES COMPILE_DEFINITIONS TESSERA_MODULE_FOLDER="${from_programs}")

tessera_module(hub USES base)

tessera_module(tensor USES base LIBRARIES PkgConfig::isal)
tessera_embed(tessera_tensor codebooks_text ../data/ggml/codebooks.txt)

tessera_module(jinja USES base LIBRARIES PkgConfig::utf8proc)

tessera_module(chat USES base hub tensor jinja LIBRARIES simdjson::simdjson)

tessera_module(tokenize USES base hub tensor
  LIBRARIES simdjson::simdjson PkgConfig::pcre2 PkgConfig::utf8proc ${SENTENCEPIECE_LIBRARY})

add_executable(make_tables ../tools/cmake/make_tables.cpp
  tokenize/vocabulary.cpp tokenize/bpe/merge_table.cpp tokenize/formats/byte_level.cpp)
target_link_libraries(make_tables PRIVATE tessera_base)
foreach(source gpt2/merges.txt unicode/properties.txt)
  get_filename_component(name ${source} DIRECTORY)
  add_custom_command(OUTPUT ${name}.table DEPENDS make_tables ../data/${source}
    COMMAND make_tables ${name} ${PROJECT_SOURCE_DIR}/data/${source} ${name}.table)
  tessera_embed(tessera_tokenize ${name}_table ${CMAKE_CURRENT_BINARY_DIR}/${name}.table)
endforeach()
tessera_embed(tessera_tokenize scripts_text ../data/unicode/scripts.txt)

tessera_module(streams USES base LIBRARIES PkgConfig::isal PkgConfig::zstd)

# tools/cmake/arrow.cmake builds tables/arrow.
tessera_module(tables USES base streams LIBRARIES ${CMAKE_DL_LIBS} EXCEPT arrow)

tessera_module(records USES base hub streams tables chat LIBRARIES simdjson::simdjson ${YAML_LIBRARY})
target_include_directories(tessera_records SYSTEM PRIVATE ${YAML_INCLUDE_DIR})

tessera_module(corpus USES base records tokenize)

tessera_module(token_files USES base streams tables records tensor tokenize corpus shards)

tessera_module(pack USES base streams tokenize corpus token_files)

tessera_module(linalg USES base tensor LIBRARIES ${CMAKE_DL_LIBS})

tessera_module(score USES base tensor linalg)

tessera_module(model USES base hub tensor linalg)

tessera_module(views USES base tokenize token_files LIBRARIES PkgConfig::utf8proc)
file(GLOB page_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/views views/page/*)
foreach(page_file ${page_files})
  string(MAKE_C_IDENTIFIER ${page_file} name)
  tessera_embed(tessera_views ${name} views/${page_file})
endforeach()

# Each binary links one file of shards/communicators, so that only tessera-mpi needs MPI.
tessera_module(shards USES base EXCEPT communicators)

tessera_module(eval USES base records tokenize corpus token_files score model)

tessera_module(commands USES pack eval views shards)

tessera_module(in_memory USES base records tokenize corpus score model eval)

# libtessera, which programs outside the tree know as tessera::tessera. They see nothing that it links.
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cpp)
file(GLOB api_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/tessera/*.h)
set(api_exports ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
add_library(tessera_api SHARED ${api_sources})
add_library(tessera::tessera ALIAS tessera_api)
target_sources(tessera_api PUBLIC FILE_SET HEADERS BASE_DIRS ${PROJECT_SOURCE_DIR}/include FILES ${api_headers})
target_compile_features(tessera_api PUBLIC cxx_std_20)
target_compile_definitions(tessera_api PRIVATE TESSERA_BUILDING_API)
target_link_libraries(tessera_api PRIVATE tessera_in_memory)
target_link_options(tessera_api PRIVATE LINKER:--version-script=${api_exports} LINKER:--as-needed)
set_target_properties(tessera_api PROPERTIES OUTPUT_NAME tessera EXPORT_NAME tessera SOVERSION 1
  LINK_DEPENDS ${api_exports} COMPILE_WARNING_AS_ERROR ${TESSERA_WERROR})

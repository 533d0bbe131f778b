tessera_module(base LIBRARIES spdlog::spdlog)
target_compile_definitions(tessera_base PUBLIC TESSERA_VERSION="${PROJECT_VERSION}")

tessera_module(tokenize USES base
  LIBRARIES nlohmann_json::nlohmann_json PkgConfig::pcre2 PkgConfig::utf8proc ${SENTENCEPIECE_LIBRARY})

tessera_module(corpus USES base tokenize LIBRARIES simdjson::simdjson PkgConfig::isal PkgConfig::zstd)

tessera_module(tensor USES base LIBRARIES nlohmann_json::nlohmann_json PkgConfig::isal)

tessera_module(linalg USES base tensor LIBRARIES ${CMAKE_DL_LIBS})

tessera_module(score USES base tensor linalg)

tessera_module(model USES base tensor linalg LIBRARIES nlohmann_json::nlohmann_json)

tessera_module(dump USES base tokenize LIBRARIES PkgConfig::utf8proc)
file(GLOB page_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/dump dump/page/*)
foreach(page_file ${page_files})
  string(MAKE_C_IDENTIFIER ${page_file} name)
  tessera_embed(tessera_dump ${name} dump/${page_file})
endforeach()

tessera_module(jobs USES base tokenize corpus tensor linalg score model dump
  LIBRARIES nlohmann_json::nlohmann_json)

tessera_module(base LIBRARIES spdlog::spdlog)
target_compile_definitions(tessera_base PUBLIC TESSERA_VERSION="${PROJECT_VERSION}")

tessera_module(tokenize USES base
  LIBRARIES nlohmann_json::nlohmann_json PkgConfig::pcre2 PkgConfig::utf8proc ${SENTENCEPIECE_LIBRARY})

tessera_module(corpus USES base tokenize LIBRARIES simdjson::simdjson PkgConfig::isal PkgConfig::zstd)

tessera_module(tensor USES base LIBRARIES nlohmann_json::nlohmann_json)

tessera_module(linalg USES base tensor)

tessera_module(score USES base tensor linalg)

tessera_module(model USES base tensor linalg LIBRARIES nlohmann_json::nlohmann_json)

tessera_module(dump USES base tokenize LIBRARIES nlohmann_json::nlohmann_json PkgConfig::utf8proc)

tessera_module(jobs USES base tokenize corpus tensor linalg score model dump
  LIBRARIES nlohmann_json::nlohmann_json)

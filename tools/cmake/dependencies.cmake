find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(sentencepiece QUIET sentencepiece)
find_library(SENTENCEPIECE_LIBRARY sentencepiece HINTS ${sentencepiece_LIBRARY_DIRS} REQUIRED)
set(SPDLOG_LIBRARY spdlog::spdlog)

# Few runs read a dataset's card, and each shared library slows every start, so the static one comes first.
find_library(YAML_LIBRARY NAMES libyaml.a yaml REQUIRED)
find_path(YAML_INCLUDE_DIR yaml.h REQUIRED)

# Headers only. Highway's shared library costs milliseconds at load, and base/simd.h does the dispatch.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
find_path(TOML_INCLUDE_DIR toml++/toml.h REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# Only for tessera-mpi, which is built where MPI is found.
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)

# Where tools/setup puts what Debian lacks.
set(user_cache $ENV{XDG_CACHE_HOME})
if(NOT user_cache)
  set(user_cache $ENV{HOME}/.cache)
endif()

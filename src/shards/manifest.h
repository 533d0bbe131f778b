// OUT.manifest.json, which makes a part of the token files that `encode` wrote. docs/scale.md describes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "shards/grid.h"

namespace tessera::shards {

constexpr std::string_view kManifestEnding = ".manifest.json";

constexpr std::string_view kRowsEnding = ".documents";

inline std::string manifest_path(std::string output) { return output.append(kManifestEnding); }

struct Manifest {
  static constexpr std::uint64_t kVersion = 2;

  struct File {
    std::string path;  // only its last component is stored, so a part's folder can be moved
    std::uint64_t bytes = 0;
    std::uint64_t hash = 0;             // a FileHash
    bool ends_within_document = false;  // --file-tokens cut one here
  };

  std::uint64_t version = kVersion;
  PartLabel label;
  std::string format;
  std::string dtype;
  bool offsets = false;
  std::optional<std::uint64_t> file_tokens;
  std::uint64_t tokens = 0;
  std::uint64_t documents = 0;
  std::uint64_t bytes = 0;
  std::vector<File> files;
  std::optional<File> rows;  // those of --per-document
};

std::string format_manifest(const Manifest& manifest);

// `path` is for messages, and says where the files are.
Manifest parse_manifest(const std::string& path, std::string_view text);
Manifest read_manifest(const std::string& path);

// Reads every byte, and fails by name on a file that is missing, truncated or changed.
void check_files(const Manifest& manifest);

// The manifest that `path` is, or that lies beside it as the token file's own.
std::optional<std::string> find_manifest(const std::string& path);

// Whether `output` has the wanted part's manifest, and its files are whole.
bool has_finished_manifest(const std::string& output, const PartLabel& wanted, Log& log);

}  // namespace tessera::shards

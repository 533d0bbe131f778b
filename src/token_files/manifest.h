// OUT.manifest.json, which says what a token file or a numbered set of them is. docs/token-files.md describes
// it. That of a shard also makes its files a part for `merge`, and is written last. A token file's header is
// also written last, so its `hash` is the XXH3 of its first 4,096 bytes, seeded with the XXH3 of the rest. In
// version 1 that hash covers only samples, and there is no `checksum`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"
#include "shards/grid.h"
#include "token_files/token_format.h"
#include "token_files/token_origin.h"

namespace tessera {

constexpr std::string_view kManifestEnding = ".manifest.json";
constexpr std::string_view kRowsEnding = ".documents";

inline std::string manifest_path(std::string output) { return output.append(kManifestEnding); }

// That of `ids` and `jsonl`, since loaders take every visible file beside those for data.
std::string hidden_manifest_path(const std::string& output);

// How the documents of a format that does not record them are found.
enum class Borders : std::uint8_t { none, eos, bos, lengths };

// A document whose place is known, so that a reader can jump there.
struct Landmark {
  std::uint64_t document, begin, end;  // counted in its file
};

struct ListedFile {
  std::string path;  // stored relative to the manifest, so their folder can be moved
  std::uint64_t bytes = 0;
  std::optional<std::uint64_t> sample;  // a sampled_hash(), which every reader checks
  std::optional<std::uint64_t> hash;    // of a part: a FileHash, which `merge` checks
};

struct Manifest {
  static constexpr std::uint64_t kVersion = 3;

  struct File : ListedFile {
    bool ends_within_document = false;  // --file-tokens cut one here
    std::optional<ListedFile> index;
    std::optional<ListedFile> mask;
    std::string lengths;  // of its documents, with spaces between. A negative one is padding
    std::vector<Landmark> landmarks;
  };

  TokenFormat format = TokenFormat::bin;
  TokenDtype dtype = TokenDtype::u16;
  TokenOrigin origin;
  Borders borders = Borders::none;
  bool has_labels = false;
  bool offsets = false;
  std::optional<std::uint64_t> file_tokens;
  std::optional<std::uint64_t> row_length;  // `documents` then counts the rows
  std::uint64_t tokens = 0;
  std::uint64_t documents = 0;
  std::vector<File> files;

  // Only of a part.
  std::optional<shards::PartLabel> label;
  std::uint64_t bytes = 0;                      // of the text
  std::optional<std::uint64_t> trained_tokens;  // if the text had labels
  std::optional<ListedFile> rows;               // those of --per-document

  // Of one that was read.
  std::uint64_t version = kVersion;
  std::string path;

  // With the indexes, the masks and the rows.
  std::vector<ListedFile> all_files() const;
};

// `path` says where the manifest lies.
std::string format_manifest(const std::string& path, const Manifest& manifest);
Manifest parse_manifest(const std::string& path, std::string_view text);
Manifest read_manifest(const std::string& path);

// As the metadata of Parquet holds it. Errors name no place.
std::string format_origin(const TokenOrigin& origin);
TokenOrigin parse_origin(std::string_view text);

// Where the manifest of this token file, index or rows may lie, the likeliest first.
std::vector<std::string> possible_manifests(const std::string& path);

// The manifest that `path` is, or the first of those that exists.
std::optional<std::string> find_manifest(const std::string& path);

// Whether the file is still the one that was listed, as far as a megabyte of it tells.
bool is_unchanged(const ListedFile& listed, std::uint64_t version);

// Reads every byte of a part, and fails by name on a file that is missing, truncated or changed.
void check_files(const Manifest& part);

// Whether `output` has the wanted part's manifest, and its files are whole.
bool has_finished_manifest(const std::string& output, const shards::PartLabel& wanted, Log& log);

}  // namespace tessera

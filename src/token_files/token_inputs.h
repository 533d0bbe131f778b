// From the paths that a user names to token files, each once, with what lies beside them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "token_files/manifest.h"
#include "token_files/token_reader.h"

namespace tessera {

struct TokenInput {
  std::string path;                 // of the ids
  std::string index;                // Megatron's or fairseq's, if any
  std::vector<std::string> pieces;  // if the ids of an index were cut into files, and `path` does not exist

  // A manifest that lists the file, which may have changed since.
  std::shared_ptr<const Manifest> manifest;
  std::size_t number = 0;  // among its files

  const Manifest::File& listed() const { return manifest->files[number]; }
  bool matches_manifest() const;

  // Where its mask was written, or else beside the manifest. Empty if it has none.
  std::string mask_path() const;

  // All of the above.
  std::vector<std::string> files() const;
};

// A path may also be a folder, a manifest, an index or the name of a numbered set. Only one that is named
// twice gives its files twice.
std::vector<TokenInput> find_token_inputs(const TokenInputOptions& options, Log& log = Log::silent());

// Of the first file that names its tokenizer. Parquet is opened for this only once.
std::optional<TokenOrigin> first_origin(const std::vector<TokenInput>& inputs);

}  // namespace tessera

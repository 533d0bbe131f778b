// What the options of `pack` mean for its reader and its engine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pack/packer.h"

namespace tessera {

struct MixOption {
  double share;
  std::string path;
};

struct PackOptions {
  TokenInputOptions input;
  TokenizerOptions tokenizer;
  BosEosOptions marker;
  bool no_eos = false;

  std::vector<MixOption> mix;
  std::optional<std::uint64_t> seed;
  std::optional<std::uint64_t> pad_id;
  pack::Settings settings;  // as far as options give them directly

  std::string holdout_output;
  std::string holdout_mask_output;
  std::string per_document;
  bool json = false;

  bool names_marker() const { return marker.bos || marker.eos || marker.bos_id || marker.eos_id; }
};

void check_pack_options(const PackOptions& options, Log& log);

// With the paths of all sources.
TokenInputOptions complete_input(const PackOptions& options);

pack::Settings complete_settings(const PackOptions& options, const TokenOrigin& origin,
                                 const Vocabulary& vocabulary);

}  // namespace tessera

// Token files in, training files out. Documents go through four steps:
//
//   a store (DocumentStore) ─ an order (mixed, shuffled) ─ a plan of rows (Plan) ─ the writer (Destination)
//
// Only the last touches tokens again. A run that neither orders nor fits needs no store, and streams (Relay).
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "base/context.h"
#include "base/outputs.h"
#include "pack/settings.h"
#include "token_files/token_reader.h"
#include "token_files/token_writer.h"

namespace tessera::pack {

struct Source {
  TokenReader* reader;
  std::string path;
  std::optional<double> share;                     // in a mixture
  std::function<void(const TokenBatch&)> inspect;  // sees each batch as it is read, and may refuse it
};

struct Settings {
  BorderRule borders;
  bool shuffle = false;
  std::uint64_t seed = 0;
  std::optional<std::uint64_t> tokens;
  std::optional<double> holdout;
  RowRule rows;
  MemoryBudget memory;

  TokenOrigin origin;
  TokenOutputOptions output;
  TokenOutputOptions holdout_output;
  PlacementListener on_placement;
};

// The caller commits the outputs.
Summary pack_documents(std::span<const Source> sources, const Settings& settings, Outputs& outputs,
                       const Context& context);

}  // namespace tessera::pack

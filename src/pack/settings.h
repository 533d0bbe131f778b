// What `pack` is asked to do, and what it says that it did.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tokenize/vocabulary.h"

namespace tessera::pack {

// How documents are found in a file that does not record them.
struct BorderRule {
  struct Marker {
    TokenId id;
    bool is_bos;  // it begins a document, and does not end one
  };

  // Without this choice it is the file's own marker, else the tokenizer's EOS. With the choice of none, each
  // file is one document.
  bool is_chosen = false;
  std::optional<Marker> marker;

  bool are_needed = false;    // the result depends on them
  bool must_be_many = false;  // as for a shuffle, which would leave a single document as it is
};

enum class Overlong : std::uint8_t { split, truncate, drop };

// Without a length, each document is a row.
struct RowRule {
  std::optional<std::uint64_t> length;
  bool fit = false;
  std::optional<Overlong> overlong;
  std::optional<TokenId> pad_id;
  bool is_pad_guessed = false;  // nothing names the tokenizer, so it is used only if the input has it too
};

// How many of a document's tokens are kept.
inline std::uint64_t usable_tokens(std::uint64_t tokens, const RowRule& rows) {
  if (!rows.length || tokens <= *rows.length) return tokens;
  return rows.overlong == Overlong::drop ? 0 : rows.overlong == Overlong::truncate ? *rows.length : tokens;
}

// Neither changes the result.
struct MemoryBudget {
  std::uint64_t run_bytes = 16 << 20;        // the least that is reordered at a time
  std::optional<std::uint64_t> cache_bytes;  // that may be mapped; by default a third of the free memory
};

// Where a document went, or a part of one that was split to fit.
struct Placement {
  std::uint64_t document;
  bool is_held_out;
  std::uint64_t start;  // across rows, padding included
  std::uint64_t tokens;
};
using PlacementListener = std::function<void(const Placement&)>;

struct OutputTotals {
  std::uint64_t tokens = 0;     // without padding
  std::uint64_t documents = 0;  // a repeated one counts each time
  std::uint64_t trained_tokens = 0;
  std::uint64_t rows = 0;
  std::uint64_t split_documents = 0;
  std::uint64_t truncated_documents = 0;
  std::uint64_t dropped_documents = 0;
};

struct SourceTotals {
  std::string path;
  std::uint64_t first_document = 0;
  std::uint64_t available = 0;  // tokens that one pass gives the main output
  std::uint64_t taken = 0;
};

struct Summary {
  OutputTotals output;
  std::optional<OutputTotals> holdout;
  std::vector<SourceTotals> sources;
  bool has_sought_markers = false;  // some input did not record its documents
};

}  // namespace tessera::pack

// Finds the documents of token files that do not record them, by their BOS or EOS tokens.
#pragma once

#include <optional>
#include <span>

#include "base/log.h"
#include "token_files/token_reader.h"

namespace tessera {

struct DocumentMarker {
  TokenId id;
  bool is_bos;
};

class DocumentCutter {
 public:
  // `log` hears once of tokens that no marker accounts for, which most likely means that it is the wrong one.
  DocumentCutter(const TokenReader& reader, std::optional<DocumentMarker> marker, Log& log)
      : reader_(reader), marker_(marker), log_(&log) {}

  // Takes every batch in order, and returns new fragments for its ids. They last until the next call.
  std::span<const Fragment> cut(const TokenBatch& batch);

 private:
  void cut_at_markers(const TokenBatch& batch, const Fragment& whole);
  void add(std::size_t begin, std::size_t end, bool ends_document);
  void warn_of_unmarked_tokens();

  const TokenReader& reader_;
  std::optional<DocumentMarker> marker_;
  Log* log_;
  Buffer<Fragment> fragments_;
  std::uint32_t file_ = 0;
  std::uint64_t documents_ = 0;
  bool is_open_ = false;  // whether a document has begun and not ended
};

}  // namespace tessera

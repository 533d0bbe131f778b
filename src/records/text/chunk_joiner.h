// Moves the borders between chunks to where they change nothing, by passing each chunk's unfinished end on to
// the next. This is the one step of reading that must go in order, and it looks only at a chunk's last bytes.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "records/corpus.h"
#include "records/json/json_array.h"
#include "records/text/chunk.h"
#include "tokenize/tokenizer.h"

namespace tessera {

class ChunkJoiner {
 public:
  // Without a tokenizer to name the cuts, documents stay whole.
  ChunkJoiner(const Corpus& corpus, const Tokenizer* tokenizer) : corpus_(corpus), tokenizer_(tokenizer) {}

  // Returns false if all of the chunk has been passed on.
  bool join(Chunk& chunk);

 private:
  bool join_section(Chunk& chunk, Section& section);
  void put_carry_in_front(Chunk& chunk, Section& section);
  std::string_view prepare_records(std::span<char> text, const Section& section);
  std::size_t cut_inside(std::string_view document, std::size_t searched, const Section& section) const;

  const Corpus& corpus_;
  const Tokenizer* tokenizer_;
  Buffer<char> carry_;
  bool in_document_ = false;

  std::optional<bool> is_array_;
  JsonArrayMarker array_;
  std::size_t searched_ = 0;  // bytes of carry_ that are known to hold no delimiter
};

}  // namespace tessera

// Byte-pair merging of the pieces that no cache knows.
#pragma once

#include "tokenize/bpe/merge_table.h"
#include "tokenize/piece_model.h"

namespace tessera {

// Appends the ids of one piece, in O(n log n). The scalar reference of Merger, and its way with very long
// pieces.
void merge_with_heap(const MergeTable& table, std::string_view piece, Buffer<TokenId>& ids);
void merge_with_heap(const MergeTable& table, std::span<const TokenId> symbols, Buffer<TokenId>& ids);

class Merger {
 public:
  virtual ~Merger() = default;

  // The pieces must be padded. Bytes that the table lacks are dropped, as Hugging Face's tokenizers drops
  // them. The result holds until the next call.
  virtual const PieceIds& merge(std::span<const std::string_view> pieces) = 0;

  // The same for pieces that start out as other tokens than bytes.
  virtual const PieceIds& merge(const PieceIds& symbols) = 0;
};

std::unique_ptr<Merger> make_merger(const MergeTable& table, CpuLevel level = cpu_level());

}  // namespace tessera

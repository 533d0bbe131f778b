// Byte-pair merging of the pieces that no cache knows.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "base/cpu.h"
#include "tokenize/bpe/merge_table.h"

namespace tessera {

// Appends the ids of one piece, in O(n log n). The scalar reference of Merger, and its way with very long
// pieces.
void merge_with_heap(const MergeTable& table, std::string_view piece, Buffer<TokenId>& ids);

// The ids of several pieces, end to end.
struct MergedPieces {
  Buffer<TokenId> ids;
  Buffer<std::uint32_t> bounds;

  std::span<const TokenId> operator[](std::size_t i) const { return {&ids[bounds[i]], &ids[bounds[i + 1]]}; }
};

class Merger {
 public:
  virtual ~Merger() = default;

  // The pieces must be padded. Bytes that the table lacks are dropped, as Hugging Face's tokenizers drops
  // them. The result holds until the next call.
  virtual const MergedPieces& merge(std::span<const std::string_view> pieces) = 0;
};

std::unique_ptr<Merger> make_merger(const MergeTable& table, CpuLevel level = cpu_level());

}  // namespace tessera

// The form in which documents are read, and the bytes in which they wait.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "corpus/token_batch.h"

namespace tessera::pack {

// A document, or as much of a long one as has been read.
struct DocumentPart {
  std::span<const TokenId> ids;
  const std::uint8_t* trained = nullptr;  // one for each id, or null without labels
  std::string_view kept;
  std::uint32_t file = 0;
  bool ends_document = true;
  bool has_labels = false;
};

// A `labelled` id has 32 bits, of which the highest says that it is not trained. A coding's low bits
// are its width in bytes.
enum class Coding : std::uint8_t { fields = 1, u16 = 2, u32 = 4, labelled = 8 + 4 };

constexpr std::size_t width_of(Coding coding) { return static_cast<std::size_t>(coding) & 7; }

void store_ids(const DocumentPart& part, Coding coding, Buffer<char>& out);

// Appends the ids in `bytes`, which padding must follow, and their marks if they are `labelled`.
void load_ids(std::string_view bytes, Coding coding, TokenBatch& batch);

}  // namespace tessera::pack

// Ids as the bytes of a token file. This is the part of writing that all threads do at once.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "base/buffer.h"
#include "corpus/token_batch.h"
#include "token_files/token_format.h"

namespace tessera {

struct TokenEncoding {
  TokenFormat format;
  TokenDtype dtype;
  bool offsets;
  std::optional<std::uint64_t> row_length;  // if all documents are this long, `npy` has two axes
};

struct alignas(128) RenderedTokens {
  Buffer<char> bytes;

  // A record's offsets follow all of its ids. Those of a document that is left open wait here, and those that
  // waited are due at this place in `bytes`.
  Buffer<char> waiting_offsets;
  std::optional<std::size_t> waiting_offsets_due;
};

// The ids must be followed by padding, as those of a Buffer are.
void append_binary_ids(std::span<const TokenId> ids, TokenDtype dtype, Buffer<char>& out);

// `fragments` are numbered, and cover a contiguous range of the batch's ids.
void render_tokens(const TokenEncoding& encoding, const TokenBatch& batch,
                   std::span<const Fragment> fragments, RenderedTokens& out);

}  // namespace tessera

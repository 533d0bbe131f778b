// Ids as the bytes of a token file. This is the part of writing that all threads do at once.
#pragma once

#include <array>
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
  bool offsets = false;
  std::optional<std::uint64_t> row_length;  // if all documents are this long, `npy` has two axes
  bool packed = false;
  bool with_kept = false;
  bool keeps_labels = false;  // one of the kept fields has that name
  bool with_mask = false;     // in a file of its own
  bool trains_all = false;    // the batches' masks do not count
  bool write_behind = false;  // a second thread may compress and write
  bool with_labels = false;   // the one thing that is known only from the first batch
};

// Empty if all of the fragment is trained.
inline std::span<const std::uint8_t> mask_of(const TokenEncoding& encoding, const TokenBatch& batch,
                                             const Fragment& fragment) {
  return encoding.trains_all ? std::span<const std::uint8_t>() : batch.trained_of(fragment);
}

struct alignas(128) RenderedTokens {
  // A record's labels and offsets follow all of its ids. Those of a document that is left open wait in
  // `text`, and those that waited are due at a place in `bytes`.
  struct Waiting {
    Buffer<char> text;
    std::optional<std::size_t> due;
  };

  Buffer<char> bytes;
  std::array<Waiting, 2> waiting;
  Buffer<std::uint8_t> mask;
  bool with_labels = false;
};

// A batch's kept fields and packed rows are listed by fragment, and a fragment may be cut to fit a file.
inline std::size_t place_in(const TokenBatch& batch, const Fragment& fragment) {
  return fragment.document - batch.fragments[0].document;
}

std::span<const std::uint32_t> seq_lengths_of(const TokenBatch& batch, const Fragment& row);

// The ids must be followed by padding, as those of a Buffer are.
void append_binary_ids(std::span<const TokenId> ids, TokenDtype dtype, Buffer<char>& out);

// `fragments` are numbered, and cover a contiguous range of the batch's ids.
void render_tokens(const TokenEncoding& encoding, const TokenBatch& batch,
                   std::span<const Fragment> fragments, RenderedTokens& out);

}  // namespace tessera

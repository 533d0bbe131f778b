#include "pack/document_part.h"

#include <algorithm>
#include <cstring>

#include "token_files/token_render.h"

namespace tessera::pack {
namespace {

constexpr TokenId kUntrained = TokenId{1} << 31;

// Groups of a fixed size are what the compiler makes vector code of. The last reaches into the padding.
constexpr std::size_t kGroup = 16;

void widen(const char* bytes, std::size_t count, TokenId* out) {
  for (std::size_t at = 0; at < count; at += kGroup) {
    std::uint16_t narrow[kGroup];
    std::memcpy(narrow, bytes + 2 * at, sizeof narrow);
    for (std::size_t i = 0; i < kGroup; ++i) out[at + i] = narrow[i];
  }
}

void join_marks(std::span<const TokenId> ids, const std::uint8_t* trained, char* out) {
  for (std::size_t at = 0; at < ids.size(); at += kGroup) {
    TokenId joined[kGroup];
    for (std::size_t i = 0; i < kGroup; ++i)
      joined[i] = ids.data()[at + i] | (trained[at + i] != 0 ? 0 : kUntrained);
    std::memcpy(out + 4 * at, joined, sizeof joined);
  }
}

void split_marks(const char* bytes, std::size_t count, TokenId* __restrict ids,
                 std::uint8_t* __restrict trained) {
  for (std::size_t at = 0; at < count; at += kGroup) {
    TokenId joined[kGroup];
    std::memcpy(joined, bytes + 4 * at, sizeof joined);
    for (std::size_t i = 0; i < kGroup; ++i) {
      ids[at + i] = joined[i] & ~kUntrained;
      trained[at + i] = joined[i] < kUntrained;
    }
  }
}

}  // namespace

void store_ids(const DocumentPart& part, Coding coding, Buffer<char>& out) {
  if (coding != Coding::labelled)
    return append_binary_ids(part.ids, coding == Coding::u16 ? TokenDtype::u16 : TokenDtype::u32, out);
  char* const start = out.room(part.ids.size_bytes());
  join_marks(part.ids, part.trained, start);
  out.set_end(start + part.ids.size_bytes());
}

void load_ids(std::string_view bytes, Coding coding, TokenBatch& batch) {
  const std::size_t count = bytes.size() / (coding == Coding::u16 ? 2 : 4);
  TokenId* const ids = batch.ids.room(count);
  if (coding == Coding::u16) {
    widen(bytes.data(), count, ids);
  } else if (coding == Coding::u32) {
    std::memcpy(ids, bytes.data(), bytes.size());
  } else {
    batch.mark_trained();
    std::uint8_t* const trained = batch.trained.room(count);
    split_marks(bytes.data(), count, ids, trained);
    batch.trained.set_end(trained + count);
  }
  batch.ids.set_end(ids + count);
}

}  // namespace tessera::pack

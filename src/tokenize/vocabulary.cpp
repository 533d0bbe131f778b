#include "tokenize/vocabulary.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace tessera {
namespace {

constexpr std::size_t kMostTokens = std::size_t{1} << 24;
constexpr std::size_t kMostTokenBytes = std::size_t{1} << 16;

}  // namespace

void Vocabulary::set(TokenId id, std::string_view bytes, TokenKind kind) {
  if (id >= kMostTokens) fail("token id {} is over the limit of {}; check the file", id, kMostTokens - 1);
  if (bytes.size() > kMostTokenBytes || text_.size() + bytes.size() > UINT32_MAX) {
    fail("token {} is over the limit of {} bytes; check the file", id, kMostTokenBytes);
  }
  while (entries_.size() <= id) entries_.push_back({0, 0, TokenKind::unused});
  entries_[id] = {static_cast<std::uint32_t>(text_.size()), static_cast<std::uint32_t>(bytes.size()), kind};
  text_.append(bytes);
}

void Vocabulary::decode(std::span<const TokenId> ids, Buffer<char>& out, bool starts_document,
                        bool skip_special) const {
  bool drop_space = starts_document && adds_leading_space;
  for (const TokenId id : ids) {
    std::string_view text = bytes(id);
    if (kind(id) == TokenKind::special) {
      if (!skip_special) out.append(text);
      continue;
    }
    if (kind(id) == TokenKind::label && !drop_space) out.push_back(' ');
    if (drop_space && text.starts_with(' ')) text.remove_prefix(1);
    drop_space = false;
    out.append(text);
  }
}

}  // namespace tessera

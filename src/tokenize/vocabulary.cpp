#include "tokenize/vocabulary.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxTokens = std::size_t{1} << 24;
// Unused ids take memory too, so one line of a file must not claim millions more than any BPE may have.
constexpr std::size_t kMaxScatteredTokens = std::size_t{1} << 21;
constexpr std::size_t kMaxTokenBytes = std::size_t{1} << 16;

}  // namespace

void Vocabulary::set(TokenId id, std::string_view bytes, TokenKind kind) {
  const std::size_t limit = id > size() ? kMaxScatteredTokens : kMaxTokens;
  if (id >= limit) fail("token id {} is over the limit of {}; check the file", id, limit - 1);
  if (bytes.size() > kMaxTokenBytes || text_.size() + bytes.size() > UINT32_MAX) {
    fail("token {} is over the limit of {} bytes; check the file", id, kMaxTokenBytes);
  }
  if (is_built_in_) {
    if (contains(id) && this->bytes(id) == bytes && this->kind(id) == kind) return;
    entries_ = Buffer<Entry>(std::span<const Entry>(entries_));
    text_ = Buffer<char>(std::span<const char>(text_));
    is_built_in_ = false;
  }
  while (entries_.size() <= id) entries_.push_back({0, 0, TokenKind::unused});
  entries_[id] = {static_cast<std::uint32_t>(text_.size()), static_cast<std::uint32_t>(bytes.size()), kind};
  text_.append(bytes);
}

Vocabulary Vocabulary::copy() const {
  Vocabulary copied;
  copied.bos = bos;
  copied.named_bos = named_bos;
  copied.eos = eos;
  copied.pad = pad;
  copied.adds_bos = adds_bos;
  copied.unknown = unknown;
  copied.adds_leading_space = adds_leading_space;
  copied.spacing = spacing;
  copied.is_built_in_ = is_built_in_;
  if (is_built_in_) {
    copied.entries_ = Buffer<Entry>::borrowed(entries_);
    copied.text_ = Buffer<char>::borrowed(text_);
  } else {
    copied.entries_.append(entries_);
    copied.text_.append(text_);
  }
  return copied;
}

std::string_view Vocabulary::first_text(TokenId id) const {
  const auto other =
      std::ranges::lower_bound(spacing.first_texts, id, {}, &std::pair<TokenId, std::string>::first);
  if (other != spacing.first_texts.end() && other->first == id) return other->second;
  return bytes(id).substr(bytes(id).starts_with(' '));
}

void Vocabulary::decode(std::span<const TokenId> ids, Buffer<char>& out, bool starts_document,
                        bool skip_special) const {
  for (bool has_begun = !starts_document || !spacing.drops_first_space; !has_begun && !ids.empty();
       ids = ids.subspan(1)) {
    has_begun = begins_text(ids[0], skip_special);
    if (has_begun || !skip_special) out.append(has_begun ? first_text(ids[0]) : bytes(ids[0]));
  }

  // Nearly every token is short text, which one copy of a fixed size takes without a branch on its length.
  constexpr std::size_t kShort = 16;
  const Entry* const entries = entries_.data();
  const char* const text = text_.data();
  char* next = out.room(kShort * ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const Entry entry = entries[ids[i]];
    if (entry.kind == TokenKind::text && entry.size <= kShort) [[likely]] {
      std::memcpy(next, text + entry.start, kShort);
      next += entry.size;
    } else if (entry.kind != TokenKind::special || !skip_special) {
      out.set_end(next);
      if (entry.kind == TokenKind::label || (entry.kind == TokenKind::special && spacing.before_special))
        out.push_back(' ');
      out.append(bytes(ids[i]));
      next = out.room(kShort * (ids.size() - i));
    }
  }
  out.set_end(next);
}

}  // namespace tessera

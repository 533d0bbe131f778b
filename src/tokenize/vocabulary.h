// What each id stands for, and decoding. Every kind of tokenizer decodes through this one table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "base/buffer.h"

namespace tessera {

using TokenId = std::uint32_t;

enum class TokenKind : std::uint8_t { unused, text, special, label };

class Vocabulary {
 public:
  // One more than the greatest id. Some ids below it may be unused.
  std::size_t size() const { return entries_.size(); }

  bool contains(std::int64_t id) const {
    return static_cast<std::uint64_t>(id) < size() && entries_[id].kind != TokenKind::unused;
  }
  TokenKind kind(TokenId id) const { return entries_[id].kind; }

  // The token's own bytes: " world", "<|endoftext|>", "[IN:GET_WEATHER", or part of a character.
  std::string_view bytes(TokenId id) const { return {text_.data() + entries_[id].start, entries_[id].size}; }

  // Appends the text of `ids`, which the vocabulary must contain. A document may come in parts, on any
  // threads: `starts_document` says that no text of it came before, so the space that stage one or
  // SentencePiece put in front is dropped.
  void decode(std::span<const TokenId> ids, Buffer<char>& out, bool starts_document = true,
              bool skip_special = false) const;

  void set(TokenId id, std::string_view bytes, TokenKind kind);

  Vocabulary copy() const;

  template <class Archive>
  void archive(Archive& each) {
    each(entries_, text_);
  }

  std::optional<TokenId> bos;
  std::optional<TokenId> eos;
  bool adds_bos = false;  // its owner's library puts BOS before each text
  bool adds_leading_space = false;

 private:
  struct Entry {
    std::uint32_t start;
    std::uint32_t size : 24;
    TokenKind kind : 8;
  };

  Buffer<Entry> entries_;
  Buffer<char> text_;
};

}  // namespace tessera

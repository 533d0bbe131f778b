// What each id stands for, and decoding. Every kind of tokenizer decodes through this one table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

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

  // Whether a document's text has begun once this token is decoded.
  bool begins_text(TokenId id, bool skip_special = false) const {
    return kind(id) != TokenKind::special || (spacing.special_may_be_first && !skip_special);
  }

  // Appends the text of `ids`, which the vocabulary must contain. A document may come in parts, on any
  // threads: `starts_document` says that its text has not begun, so a space that was put in front is dropped.
  void decode(std::span<const TokenId> ids, Buffer<char>& out, bool starts_document = true,
              bool skip_special = false) const;

  void set(TokenId id, std::string_view bytes, TokenKind kind);

  Vocabulary copy() const;

  template <class Archive>
  void archive(Archive& each) {
    each(entries_, text_);
    is_built_in_ = true;
  }

  std::optional<TokenId> bos;        // the one that is really added, if one is
  std::optional<TokenId> named_bos;  // transformers' bos_token
  std::optional<TokenId> eos;
  std::optional<TokenId> pad;
  std::optional<TokenId> unknown;
  bool adds_bos = false;  // its owner's library puts BOS before each text

  // Encoding treats the first word of a text as if a space came before it.
  bool adds_leading_space = false;

  // How decoding differs from the tokens' bytes laid end to end.
  struct Spacing {
    bool drops_first_space = false;
    bool special_may_be_first = false;
    bool before_special = false;  // a space
    // Tokens that change in some other way when they come first, such as "##ing", in order of id.
    std::vector<std::pair<TokenId, std::string>> first_texts;
  } spacing;

 private:
  struct Entry {
    std::uint32_t start;
    std::uint32_t size : 24;
    TokenKind kind : 8;
  };

  std::string_view first_text(TokenId id) const;

  Buffer<Entry> entries_;
  Buffer<char> text_;
  // Copies then share the read-only tables until they change, which keeps start-up quick.
  bool is_built_in_ = false;
};

}  // namespace tessera

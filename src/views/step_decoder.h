// Decodes a document a token at a time, for callers that need to know which text came from which token.
#pragma once

#include <string_view>

#include "tokenize/vocabulary.h"

namespace tessera::views {

class StepDecoder {
 public:
  explicit StepDecoder(const Vocabulary& vocabulary, bool text_has_begun = false)
      : vocabulary_(vocabulary), text_has_begun_(text_has_begun) {}

  // The token's bytes, less the space before a document's first word, or with the space before a label. They
  // last until the next call.
  std::string_view next(TokenId id) {
    if (text_has_begun_ && vocabulary_.kind(id) == TokenKind::text) return vocabulary_.bytes(id);
    text_.clear();
    vocabulary_.decode({&id, 1}, text_, !text_has_begun_);
    text_has_begun_ |= vocabulary_.begins_text(id);
    return PaddedText(text_);
  }

  void end_document() { text_has_begun_ = false; }

 private:
  const Vocabulary& vocabulary_;
  Buffer<char> text_;
  bool text_has_begun_;
};

}  // namespace tessera::views

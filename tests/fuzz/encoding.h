// What every tokenizer promises, whichever files it came from.
#pragma once

#include <algorithm>
#include <vector>

#include "fuzz/fuzz.h"
#include "tokenize/tokenizer.h"

namespace tessera::fuzz {

using Ids = std::vector<TokenId>;

// At the cuts that windows of several sizes give, from `start` on.
inline void check_cuts(const Tokenizer& tokenizer, Encoder& encoder, std::string_view text, std::size_t start,
                       const Ids& whole) {
  const std::string_view rest = text.substr(std::min(start, text.size()));
  for (const std::size_t window : {rest.size() / 3, rest.size() * 2 / 3, rest.size()}) {
    const std::size_t cut = tokenizer.last_cut(rest.substr(0, window));
    if (cut == 0) continue;
    Ids joined = encoder.ids_of(text.substr(0, start + cut));
    for (const TokenId id : encoder.ids_of(text.substr(start + cut), TextStart::cut)) joined.push_back(id);
    expect(joined == whole, "encode(left) + encode(right) = encode(whole)");
  }
}

// Returns the decoded text.
inline std::string check_encoding(const Tokenizer& tokenizer, std::string_view text) {
  const Vocabulary& vocabulary = tokenizer.vocabulary();
  const auto encoder = tokenizer.make_encoder();
  Buffer<TokenId> ids;
  Buffer<TextSpan> spans;
  encoder->encode(Buffer<char>(text), ids, &spans);
  const auto is_known = [&](TokenId id) { return vocabulary.contains(id); };
  const auto is_inside = [&](TextSpan span) { return span.start <= span.end && span.end <= text.size(); };
  expect(std::ranges::all_of(ids, is_known), "ids are in the vocabulary");
  expect(!vocabulary.bos || is_known(*vocabulary.bos), "the BOS token is in the vocabulary");
  expect(!vocabulary.eos || is_known(*vocabulary.eos), "the EOS token is in the vocabulary");
  expect(spans.size() == ids.size() && std::ranges::all_of(spans, is_inside),
         "each id has a span in the text");
  check_cuts(tokenizer, *encoder, text, 0, {ids.begin(), ids.end()});

  Buffer<char> decoded;
  vocabulary.decode(ids, decoded);
  return {decoded.begin(), decoded.end()};
}

}  // namespace tessera::fuzz

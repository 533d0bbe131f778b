// GPT-2's two files: a vocabulary in JSON, and a list of merges. The folder's class supplies the steps.
#include "base/error.h"
#include "tokenize/formats/formats.h"

namespace tessera {

TokenizerSpec read_vocab_and_merges(PaddedText vocab_json, std::string_view merges_txt) {
  const std::vector<byte_level::SpelledMerge> merges =
      with_place("merges", [&] { return byte_level::parse_merges(merges_txt); });
  TokenizerSpec spec{.model = {ModelSpec::Kind::byte_level_bpe, read_vocab_json(vocab_json)}};
  spec.model.merges = number_merges(TokenIndex(spec.model.tokens), merges);
  return spec;
}

}  // namespace tessera

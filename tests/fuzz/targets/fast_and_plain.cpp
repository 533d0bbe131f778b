// A text for GPT-2's merges under each built-in pattern. The vector splitter, the caches and the side-by-side
// merger must give what the plain splitter and the heap give.
#include "fuzz/encoding.h"
#include "tokenize/bpe/merger.h"
#include "tokenize/formats/formats.h"
#include "tokenize/models/models.h"

namespace tessera::fuzz {
namespace {

Ids plain_ids(Pattern pattern, std::string_view text) {
  static const MergeTable table = std::move(*builtin_gpt2().model.merge_table);
  Buffer<TokenId> ids;
  for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
    end = piece_end(pattern, text, start);
    merge_with_heap(table, text.substr(start, end - start), ids);
  }
  return {ids.begin(), ids.end()};
}

}  // namespace

void fast_and_plain(Input input) {
  static const std::vector<CpuLevel> levels = runnable_cpu_levels();
  const auto pattern = Pattern(input.choose(kPatternCount));
  const CpuLevel level = levels[input.choose(levels.size())];
  const std::size_t window_start = input.choose(256);
  const std::string_view text = input.rest();

  const Ids plain = plain_ids(pattern, text);
  const auto tokenizer = make_cached_tokenizer(builtin_gpt2().model.tokens, pattern_splitter(pattern, level),
                                               make_byte_bpe(builtin_gpt2().model, Log::silent()), level);
  const auto encoder = tokenizer->make_encoder();
  expect(encoder->ids_of(text) == plain, "the fast ids are the plain ones");
  expect(encoder->ids_of(text) == plain, "the cached ids are the plain ones");
  check_cuts(*tokenizer, *encoder, text, window_start, plain);
}

}  // namespace tessera::fuzz

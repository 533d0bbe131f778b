// tiktoken's rank files: a line for each token, with its bytes in base64 and its rank, which is also its id.
#include <algorithm>
#include <array>
#include <vector>

#include "base/error.h"
#include "base/hash.h"
#include "base/parse_number.h"
#include "tokenize/bpe/model.h"
#include "tokenize/formats/formats.h"
#include "tokenize/formats/lines.h"
#include "tokenize/split/regex.h"
#include "tokenize/stages/added_tokens.h"

namespace tessera {
namespace {

// What a rank file does not say about itself. The first special token ends a text.
struct KnownEncoding {
  std::uint64_t hash;
  Pattern pattern;
  std::array<std::pair<std::string_view, TokenId>, 5> special_tokens;
};

constexpr KnownEncoding kKnownEncodings[] = {
    {0x2050188AB75C2F81, Pattern::gpt2, {{{"<|endoftext|>", 50256}}}},  // r50k_base
    {0x34DB5FD43F316CAF, Pattern::gpt2, {{{"<|endoftext|>", 50256}}}},  // p50k_base
    {0x235E11C8236ADE48,
     Pattern::cl100k,
     {{{"<|endoftext|>", 100257},
       {"<|fim_prefix|>", 100258},
       {"<|fim_middle|>", 100259},
       {"<|fim_suffix|>", 100260},
       {"<|endofprompt|>", 100276}}}},
    {0x1CBFC6DFEF59CD9F, Pattern::o200k, {{{"<|endoftext|>", 199999}, {"<|endofprompt|>", 200018}}}},
};

bool decode_base64(std::string_view text, std::string& bytes) {
  static constexpr auto kValues = [] {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<std::int8_t, 256> values{};
    values.fill(-1);
    for (int i = 0; i < 64; ++i) values[kDigits[i]] = static_cast<std::int8_t>(i);
    return values;
  }();
  bytes.clear();
  std::uint32_t bits = 0;
  int count = 0;
  for (const unsigned char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    if (kValues[digit] < 0) return false;
    bits = bits << 6 | kValues[digit];
    if ((count += 6) >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return true;
}

// Returns a hash of the tokens and their ranks, which line endings and the order of lines do not change.
std::uint64_t read_ranks(std::string_view content, Vocabulary& vocabulary) {
  std::uint64_t hash = 0;
  std::string bytes;
  for_each_line(content, [&](std::string_view line, std::size_t number) {
    const std::size_t space = std::min(line.find(' '), line.size() - 1);
    const std::optional<TokenId> rank = parse_number<TokenId>(line.substr(space + 1));
    if (!rank || !decode_base64(line.substr(0, space), bytes)) {
      fail("line {}: not a base64 token and a rank; give a .tiktoken file, tokenizer.json or .model", number);
    }
    if (vocabulary.contains(*rank)) fail("line {}: rank {} is used twice; check the file", number, *rank);
    vocabulary.set(*rank, bytes, TokenKind::text);
    hash += stable_hash(bytes, *rank);
  });
  return hash;
}

}  // namespace

std::unique_ptr<Tokenizer> load_rank_file(std::string_view content, const TokenizerOptions& options) {
  BpeModel model;
  const auto* known =
      std::ranges::find(kKnownEncodings, read_ranks(content, model.vocabulary), &KnownEncoding::hash);
  const bool is_known = known != std::end(kKnownEncodings);
  if (!is_known && options.pattern.empty()) {
    fail_usage(
        "not r50k, p50k, cl100k or o200k, and a rank file holds no split pattern; give --pattern REGEX");
  }
  derive_merges_from_ranks(model);
  if (!model.merges.has_all_bytes()) fail("not all 256 bytes have a rank; check that the file is whole");

  if (is_known) {
    for (const auto& [text, id] : known->special_tokens) {
      if (!text.empty()) model.vocabulary.set(id, text, TokenKind::special);
    }
    model.vocabulary.bos = model.vocabulary.eos = known->special_tokens[0].second;
  }
  // tiktoken keeps the matches and drops what lies between them.
  std::unique_ptr<Splitter> splitter =
      options.pattern.empty() ? pattern_splitter(known->pattern) : from_option("--pattern", [&] {
        return splitter_for({options.pattern, Dialect::tiktoken, Delimiters::removed, true});
      });
  return with_special_tokens(make_bpe_tokenizer(std::move(model), std::move(splitter)),
                             options.allow_special);
}

}  // namespace tessera

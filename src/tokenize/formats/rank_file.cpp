// tiktoken's rank files: a line for each token, with its bytes in base64 and its rank, which is also its id.
#include <algorithm>
#include <array>

#include "base/embedded.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/parse_number.h"
#include "tokenize/formats/archive.h"
#include "tokenize/formats/base64.h"
#include "tokenize/formats/formats.h"
#include "tokenize/formats/lines.h"

TESSERA_EMBEDDED(gpt2_table)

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

TokenizerSpec builtin_gpt2() {
  constexpr TokenId kEndOfText = 50256;
  TokenizerSpec spec{.source = "gpt2",
                     .added = {{"<|endoftext|>", kEndOfText}},
                     .pre_tokenizers = {step::split_by(Pattern::gpt2)}};
  spec.bos = spec.eos = kEndOfText;
  ArchiveReader tables{gpt2_table()};
  spec.model.tokens.archive(tables);
  spec.model.merge_table.emplace().archive(tables);
  return spec;
}

TokenizerSpec read_rank_file(std::string_view content, const std::string& pattern) {
  TokenizerSpec spec;
  const auto* known =
      std::ranges::find(kKnownEncodings, read_ranks(content, spec.model.tokens), &KnownEncoding::hash);
  if (known != std::end(kKnownEncodings)) {
    for (const auto& [text, id] : known->special_tokens) {
      if (!text.empty()) spec.added.push_back({std::string(text), id});
    }
    spec.bos = spec.eos = spec.added.front().id;
    spec.pre_tokenizers = {step::split_by(known->pattern)};
  } else if (pattern.empty()) {
    fail_usage("not r50k, p50k, cl100k or o200k, and a rank file holds no split pattern; give {}",
               setting("pattern", "REGEX"));
  }
  if (pattern.empty()) return spec;
  // tiktoken keeps the matches and drops what lies between them.
  const RegexSplit split{pattern, Dialect::tiktoken, Delimiters::removed, true};
  from_option(setting("pattern"), [&] { splitter_for(split); });
  spec.pre_tokenizers = {split};
  return spec;
}

}  // namespace tessera

// tiktoken's rank files: a line for each token, with its bytes in base64 and its rank, which is also its id.
#include <algorithm>

#include "base/embedded.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/parse_number.h"
#include "tokenize/formats/archive.h"
#include "tokenize/formats/base64.h"
#include "tokenize/formats/formats.h"
#include "tokenize/formats/known_ranks.h"
#include "tokenize/formats/lines.h"

TESSERA_EMBEDDED(gpt2_table)

namespace tessera {
namespace {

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
  spec.bos = spec.named_bos = spec.eos = kEndOfText;
  ArchiveReader tables{gpt2_table()};
  spec.model.tokens.archive(tables);
  spec.model.merge_table = std::make_unique<MergeTable>();
  spec.model.merge_table->archive(tables);
  return spec;
}

TokenizerSpec read_rank_file(std::string_view content, const std::string& pattern) {
  TokenizerSpec spec;
  if (!describe_known_ranks(read_ranks(content, spec.model.tokens), spec) && pattern.empty()) {
    fail_usage("not a rank file of OpenAI, Llama, Qwen or Kimi, so its split pattern is unknown; give {}",
               setting("pattern", "REGEX"));
  }
  if (pattern.empty()) return spec;
  // tiktoken keeps the matches and drops what lies between them, so a name would drop nearly all the text.
  if (pattern.find_first_of("\\[(.|*+?{") == pattern.npos)
    fail_usage("{}: \"{}\" is a name; give the regular expression itself", setting("pattern"), pattern);
  const RegexSplit split{pattern, Dialect::tiktoken, Delimiters::removed, true};
  from_option(setting("pattern"), [&] { splitter_for(split); });
  spec.pre_tokenizers = {split};
  return spec;
}

}  // namespace tessera

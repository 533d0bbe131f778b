// Mistral's tekken.json: a rank file in JSON, whose ids come after a block of special tokens.
#include <simdjson.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "base/error.h"
#include "tokenize/formats/base64.h"
#include "tokenize/formats/formats.h"

namespace tessera {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr std::uint64_t kMaxTekkenSpecialTokens = 1 << 16;

// Files up to version 7 may list none, and have these.
constexpr std::string_view kFirstTekkenTokens[] = {"<unk>",
                                                   "<s>",
                                                   "</s>",
                                                   "[INST]",
                                                   "[/INST]",
                                                   "[AVAILABLE_TOOLS]",
                                                   "[/AVAILABLE_TOOLS]",
                                                   "[TOOL_RESULTS]",
                                                   "[/TOOL_RESULTS]",
                                                   "[TOOL_CALLS]",
                                                   "[IMG]",
                                                   "<pad>",
                                                   "[IMG_BREAK]",
                                                   "[IMG_END]",
                                                   "[PREFIX]",
                                                   "[MIDDLE]",
                                                   "[SUFFIX]",
                                                   "[SYSTEM_PROMPT]",
                                                   "[/SYSTEM_PROMPT]",
                                                   "[TOOL_CONTENT]"};

struct TekkenConfig {
  std::string pattern;
  std::uint64_t vocabulary_size, special_count;
};

TekkenConfig read_tekken_config(ondemand::object fields) {
  TekkenConfig config{std::string(std::string_view(fields["pattern"])), fields["default_vocab_size"],
                      fields["default_num_special_tokens"]};
  if (config.special_count > std::min(kMaxTekkenSpecialTokens, config.vocabulary_size)) {
    fail("default_num_special_tokens is over default_vocab_size or the limit of {}; check the file",
         kMaxTekkenSpecialTokens);
  }
  return config;
}

void check_rank(std::string_view list, std::uint64_t rank, std::uint64_t place) {
  if (rank != place) fail("{}: entry {} has rank {}; check the file", list, place, rank);
}

// The file has more ranks than the model uses.
void read_tekken_ranks(ondemand::array entries, const TekkenConfig& config, Vocabulary& tokens) {
  std::uint64_t id = config.special_count;
  std::string bytes;
  for (ondemand::object entry : entries) {
    if (id == config.vocabulary_size) continue;
    check_rank("vocab", entry["rank"], id - config.special_count);
    if (!decode_base64(entry["token_bytes"], bytes))
      fail("vocab: the token_bytes of rank {} are not base64; check the file", id - config.special_count);
    tokens.set(id++, bytes, TokenKind::text);
  }
  if (id != config.vocabulary_size) fail("vocab has too few entries for default_vocab_size; check the file");
}

std::vector<AddedToken> read_tekken_special_tokens(ondemand::object& file, const TekkenConfig& config) {
  std::vector<AddedToken> tokens;
  const auto add = [&](std::string_view text) {
    tokens.push_back({std::string(text), static_cast<TokenId>(tokens.size())});
  };
  auto listed = file["special_tokens"];
  if (listed.error() == simdjson::NO_SUCH_FIELD || listed.type().value() == ondemand::json_type::null) {
    std::ranges::for_each(kFirstTekkenTokens, add);
  } else {
    for (ondemand::object entry : listed.get_array()) {
      check_rank("special_tokens", entry["rank"], tokens.size());
      add(entry["token_str"]);
    }
  }
  if (tokens.size() > config.special_count)
    fail("more special tokens than default_num_special_tokens; check the file");
  while (tokens.size() < config.special_count) add(fmt::format("<SPECIAL_{}>", tokens.size()));
  return tokens;
}

}  // namespace

bool is_tekken(std::string_view json) {
  constexpr std::string_view kKey = R"("default_num_special_tokens")";
  return memmem(json.data(), json.size(), kKey.data(), kKey.size()) != nullptr;
}

TokenizerSpec read_tekken(PaddedText content) try {
  static_assert(kPadding >= simdjson::SIMDJSON_PADDING);
  ondemand::parser parser;
  ondemand::document document = parser.iterate(content.data(), content.size(), content.size() + kPadding);
  ondemand::object file = document.get_object();
  const TekkenConfig config = read_tekken_config(file["config"]);
  TokenizerSpec spec{
      .pre_tokenizers = {RegexSplit{config.pattern, Dialect::tiktoken, Delimiters::removed, true}}};
  read_tekken_ranks(file["vocab"], config, spec.model.tokens);
  spec.added = read_tekken_special_tokens(file, config);
  for (const AddedToken& token : spec.added) {
    if (token.text == "<s>") spec.bos = token.id;
    if (token.text == "</s>") spec.eos = token.id;
    if (token.text == "<pad>") spec.pad = token.id;
  }
  spec.adds_bos = true;
  return spec;
} catch (const simdjson::simdjson_error& error) {
  fail("not a whole tekken.json ({}); download it again", error.what());
}

}  // namespace tessera

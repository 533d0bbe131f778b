// The tokenizer in a GGUF file's metadata, with llama.cpp's ids.
#include <algorithm>
#include <cctype>
#include <string>

#include "base/error.h"
#include "tensor/gguf.h"
#include "tokenize/formats/byte_level.h"
#include "tokenize/formats/formats.h"

namespace tessera {
namespace {

// The file names its pre-tokenizer, and llama.cpp knows what each name stands for.
struct GgufPreTokenizer {
  std::string_view name;
  Pattern pattern;
  bool like_llama3 = false;  // it looks up whole pieces before merging, and adds BOS by default
};

constexpr GgufPreTokenizer kGgufPreTokenizers[] = {
    {"gpt-2", Pattern::gpt2},
    {"phi-2", Pattern::gpt2},
    {"mpt", Pattern::gpt2},
    {"olmo", Pattern::gpt2},
    {"roberta-bpe", Pattern::gpt2},
    {"smollm", Pattern::smollm},
    {"starcoder", Pattern::smollm},
    {"refact", Pattern::smollm},
    {"command-r", Pattern::smollm},
    {"llama3", Pattern::llama3, true},
    {"llama-v3", Pattern::llama3, true},
    {"llama-bpe", Pattern::llama3, true},
    {"falcon3", Pattern::llama3, true},
    {"dbrx", Pattern::llama3},
    {"smaug-bpe", Pattern::llama3},
    {"qwen2", Pattern::qwen2},
    {"deepseek-r1-qwen", Pattern::qwen2},
    {"stablelm2", Pattern::qwen2},
    {"qwen35", Pattern::qwen35},
    {"gpt-4o", Pattern::o200k},
    {"llama4", Pattern::o200k},
    {"tekken", Pattern::tekken, true},
    {"kimi-k2", Pattern::kimi},
    {"deepseek-v3", Pattern::deepseek},
};

enum class GgufTokenType : std::uint8_t { normal = 1, unknown, control, user_defined, unused, byte };

std::vector<double> number_for_each_token(const GgufFile& file, std::string_view key, std::size_t count,
                                          double otherwise) {
  std::vector<double> numbers = file.contains(key) ? file.numbers(key) : std::vector(count, otherwise);
  if (numbers.size() != count)
    fail("{} has {} entries for {} tokens; convert the model again", key, numbers.size(), count);
  return numbers;
}

std::optional<TokenId> gguf_token_id(const GgufFile& file, std::string_view key, const Vocabulary& tokens) {
  const std::optional<std::int64_t> id = file.integer(key);
  if (id && !tokens.contains(*id)) fail("{} is {}, which is no token; convert the model again", key, *id);
  return id ? std::optional<TokenId>(*id) : std::nullopt;
}

void read_gguf_tokens(const GgufFile& file, TokenizerSpec& spec) {
  const std::vector<std::string_view> texts = file.texts("tokenizer.ggml.tokens");
  if (texts.empty()) fail("tokenizer.ggml.tokens is missing; convert the model again");
  const std::vector<double> types = number_for_each_token(file, "tokenizer.ggml.token_type", texts.size(), 1);
  for (TokenId id = 0; id < texts.size(); ++id) {
    const auto is = [&](GgufTokenType type) { return types[id] == static_cast<int>(type); };
    const bool special = is(GgufTokenType::control) || is(GgufTokenType::unknown);
    spec.model.tokens.set(id, texts[id],
                          special || is(GgufTokenType::byte) ? TokenKind::special : TokenKind::text);
    if (special || is(GgufTokenType::user_defined))
      spec.added.push_back(
          {.text = std::string(texts[id]), .id = id, .special = special, .is_plain_text = true});
  }
  spec.bos = gguf_token_id(file, "tokenizer.ggml.bos_token_id", spec.model.tokens);
  spec.eos = gguf_token_id(file, "tokenizer.ggml.eos_token_id", spec.model.tokens);
}

void read_gguf_byte_level(const GgufFile& file, TokenizerSpec& spec) {
  const std::string_view name = file.text("tokenizer.ggml.pre").value_or("default");
  const auto* known = std::ranges::find(kGgufPreTokenizers, name, &GgufPreTokenizer::name);
  if (known == std::end(kGgufPreTokenizers)) {
    fail(
        "the pre-tokenizer \"{}\" (tokenizer.ggml.pre) is not supported; give the model's tokenizer.json "
        "with {}",
        name, setting("tokenizer"));
  }
  for (RegexSplit& split : splits_of(known->pattern)) spec.pre_tokenizers.emplace_back(std::move(split));
  spec.adds_bos = spec.model.ignore_merges = known->like_llama3;

  if (!file.contains("tokenizer.ggml.merges"))
    fail("tokenizer.ggml.merges is missing; convert the model again");
  std::vector<byte_level::SpelledMerge> merges;
  for (const std::string_view line : file.texts("tokenizer.ggml.merges")) {
    const std::optional<byte_level::SpelledMerge> merge = byte_level::split_merge(line);
    if (!merge) fail("merge {}: not two tokens with a space between them; check the file", merges.size() + 1);
    merges.push_back(*merge);
  }
  spec.model.kind = ModelSpec::Kind::byte_level_bpe;
  spec.model.merges = number_merges(TokenIndex(spec.model.tokens), merges);
}

// The format has no place for this, so llama.cpp goes by the model's name.
void strip_after_phi3_tokens(const GgufFile& file, TokenizerSpec& spec) {
  std::string name(file.text("general.name").value_or(""));
  std::ranges::transform(name, name.begin(), [](unsigned char byte) { return std::tolower(byte); });
  if (name.find("phi-3") == name.npos && name.find("phi3") == name.npos) return;
  for (AddedToken& token : spec.added)
    token.takes_whitespace_after =
        token.text != "<unk>" && token.text != "<s>" && token.text != "<|endoftext|>";
}

void read_gguf_sentencepiece(const GgufFile& file, TokenizerSpec& spec) {
  ModelSpec& model = spec.model;
  const auto or_default = [&](std::optional<TokenId> id, TokenId usual) {
    return id || !model.tokens.contains(usual) ? id : usual;
  };
  model.kind = ModelSpec::Kind::scored_bpe;
  model.scores = number_for_each_token(file, "tokenizer.ggml.scores", model.tokens.size(), 0);
  model.unknown = or_default(gguf_token_id(file, "tokenizer.ggml.unknown_token_id", model.tokens), 0);
  model.byte_fallback = true;
  const bool has_prefix = file.flag("tokenizer.ggml.add_space_prefix").value_or(true);
  if (has_prefix) spec.normalizers.emplace_back(step::Prepend{"▁"});
  spec.normalizers.emplace_back(step::Replace{" ", "▁"});
  spec.decoder = {.kind = DecoderSpec::Kind::fused, .strips_first_space = has_prefix, .byte_fallback = true};
  spec.bos = or_default(spec.bos, 1);
  spec.eos = or_default(spec.eos, 2);
  spec.adds_bos = true;
}

}  // namespace

TokenizerSpec read_gguf_tokenizer(const GgufFile& file) {
  const std::string_view kind = file.text("tokenizer.ggml.model").value_or("none");
  if (kind != "gpt2" && kind != "llama") {
    fail(
        "the tokenizer \"{}\" (tokenizer.ggml.model) is not supported; give the model's tokenizer.json with "
        "{}",
        kind, setting("tokenizer"));
  }
  TokenizerSpec spec;
  read_gguf_tokens(file, spec);
  (kind == "gpt2" ? read_gguf_byte_level : read_gguf_sentencepiece)(file, spec);
  strip_after_phi3_tokens(file, spec);
  spec.adds_bos = file.flag("tokenizer.ggml.add_bos_token").value_or(spec.adds_bos);
  return spec;
}

}  // namespace tessera

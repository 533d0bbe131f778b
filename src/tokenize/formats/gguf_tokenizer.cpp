// The tokenizer in a GGUF file's metadata, with llama.cpp's ids.
#include <algorithm>
#include <array>
#include <string>

#include "base/error.h"
#include "base/text.h"
#include "base/words.h"
#include "tensor/gguf.h"
#include "tokenize/formats/byte_level.h"
#include "tokenize/formats/formats.h"
#include "tokenize/formats/gguf_pre_tokenizers.h"

namespace tessera {
namespace {

// llama.cpp takes these for control tokens whatever their type, unless the file has the key.
constexpr std::pair<std::string_view, std::string_view> kGgufControlTexts[] = {
    {"",
     "</s> <eos> [EOS] [EOT] <EOT> _<EOT> [e~[ <|end|> <|eot|> <|eot_id|> <|eom_id|> <|im_end|> "
     "<|ifm|im_end|> "
     "<|endoftext|> <|end_of_text|> <end_of_turn> <end_of_utterance> <turn|> <|tool_response> <|return|> "
     "<|call|> "
     "<|calls|> <|flush|> <｜end▁of▁sentence｜>"},
    {"fim_pre_token_id",
     "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> <|code_prefix|>"},
    {"fim_suf_token_id",
     "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> <|code_suffix|>"},
    {"fim_mid_token_id",
     "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> <|code_middle|>"},
    {"fim_pad_token_id", "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]"},
    {"fim_rep_token_id", "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>"},
    {"fim_sep_token_id", "<|file_sep|>"}};

bool looks_like_control(const GgufFile& file, std::string_view text) {
  if (text.find_first_of("<[") == text.npos) return false;
  return std::ranges::any_of(kGgufControlTexts, [&](const auto& row) {
    return has_word(row.second, text) && !file.contains(fmt::format("tokenizer.ggml.{}", row.first));
  });
}

enum class GgufTokenType : std::uint8_t { normal = 1, unknown, control, user_defined, unused, byte };

std::vector<double> number_for_each_token(const GgufFile& file, std::string_view key, std::size_t count,
                                          double otherwise) {
  std::vector<double> numbers = file.contains(key) ? file.numbers(key) : std::vector(count, otherwise);
  if (numbers.size() != count)
    fail("{} has {} entries for {} tokens; convert the model again", key, numbers.size(), count);
  return numbers;
}

std::optional<TokenId> gguf_token_id(const GgufFile& file, std::string_view role, const Vocabulary& tokens,
                                     std::int64_t usual = -1) {
  const std::string key = fmt::format("tokenizer.ggml.{}_token_id", role);
  const std::int64_t id = file.integer(key).value_or(usual);
  if (tokens.contains(id)) return static_cast<TokenId>(id);
  if (file.contains(key)) fail("{} is {}, which is no token; convert the model again", key, id);
  return std::nullopt;
}

// `usual` are llama.cpp's ids for a file of this kind that gives none: BOS, EOS and the unknown token.
void read_gguf_roles(const GgufFile& file, std::array<std::int64_t, 3> usual, TokenizerSpec& spec) {
  spec.bos = gguf_token_id(file, "bos", spec.model.tokens, usual[0]);
  spec.eos = gguf_token_id(file, "eos", spec.model.tokens, usual[1]);
  spec.model.unknown = gguf_token_id(file, "unknown", spec.model.tokens, usual[2]);
  spec.pad = gguf_token_id(file, "padding", spec.model.tokens);
}

void read_gguf_tokens(const GgufFile& file, TokenizerSpec& spec) {
  const std::vector<std::string_view> texts = file.texts("tokenizer.ggml.tokens");
  if (texts.empty()) fail("tokenizer.ggml.tokens is missing; convert the model again");
  const std::vector<double> types = number_for_each_token(file, "tokenizer.ggml.token_type", texts.size(), 1);
  const bool is_gemma4 = std::ranges::count(texts, "<|tool_response>") != 0;  // its </s> is HTML's
  for (TokenId id = 0; id < texts.size(); ++id) {
    const bool is_html = is_gemma4 && texts[id] == "</s>";
    const auto is = [&](GgufTokenType type) { return types[id] == static_cast<int>(type) && !is_html; };
    const bool is_control = is(GgufTokenType::control) || is(GgufTokenType::unknown);
    const bool special = is_control || (looks_like_control(file, texts[id]) && !is_html);
    spec.model.tokens.set(id, texts[id],
                          is_control || is(GgufTokenType::byte) ? TokenKind::special : TokenKind::text);
    if (special || is(GgufTokenType::user_defined))
      spec.added.push_back(
          {.text = std::string(texts[id]), .id = id, .special = special, .is_plain_text = true});
  }
}

void read_gguf_merges(const GgufFile& file, ModelSpec& model) {
  if (!file.contains("tokenizer.ggml.merges"))
    fail("tokenizer.ggml.merges is missing; convert the model again");
  std::vector<byte_level::SpelledMerge> merges;
  for (const std::string_view line : file.texts("tokenizer.ggml.merges")) {
    const std::optional<byte_level::SpelledMerge> merge = byte_level::split_merge(line);
    if (!merge) fail("merge {}: not two tokens with a space between them; check the file", merges.size() + 1);
    merges.push_back(*merge);
  }
  model.merges = number_merges(TokenIndex(model.tokens), merges);
}

[[noreturn]] void refuse_gguf(std::string_view what, std::string_view name, std::string_view key) {
  fail("the {} \"{}\" (tokenizer.ggml.{}) is not supported; give the model's tokenizer.json with {}", what,
       name, key, setting("tokenizer"));
}

// GPT-NeoX-20B's vocabulary, which Pythia shares, is known by its last merged token.
bool is_gpt_neox(const GgufFile& file, const Vocabulary& tokens) {
  constexpr TokenId kLastMerged = 50253;
  return file.text("general.architecture") == "gptneox" && tokens.contains(kLastMerged) &&
         tokens.bytes(kLastMerged) == "ĠOutcomes";
}

// llama.cpp guesses for an old file, and its guess gives other ids than the model's own.
std::string_view pre_tokenizer_of(const GgufFile& file, TokenizerSpec& spec) {
  const std::string_view name = file.text("tokenizer.ggml.pre").value_or("default");
  if (name == "default" && is_gpt_neox(file, spec.model.tokens)) {
    spec.normalizers = {step::NormalForm::nfc};
    std::erase_if(spec.added,
                  [](const AddedToken& token) { return token.text.starts_with("[PAD"); });  // fillers
    return "gpt-2";
  }
  if (name == "default")
    fail("names no pre-tokenizer; convert it again, or give the model's tokenizer.json with {}",
         setting("tokenizer"));
  return name;
}

void read_gguf_byte_level(const GgufFile& file, TokenizerSpec& spec) {
  const std::string_view name = pre_tokenizer_of(file, spec);
  if (!set_gguf_pre_tokenizer(name, spec)) refuse_gguf("pre-tokenizer", name, "pre");
  spec.model.kind = ModelSpec::Kind::byte_level_bpe;
  read_gguf_merges(file, spec.model);
  read_gguf_roles(file, {-1, -1, -1}, spec);
  spec.model.unknown.reset();
}

// The format has no place for this, so llama.cpp goes by the model's name.
void strip_after_phi3_tokens(const GgufFile& file, TokenizerSpec& spec) {
  const std::string name = lowered(file.text("general.name").value_or(""));
  if (name.find("phi-3") == name.npos && name.find("phi3") == name.npos) return;
  for (AddedToken& token : spec.added)
    token.takes_whitespace_after =
        token.text != "<unk>" && token.text != "<s>" && token.text != "<|endoftext|>";
}

void mark_spaces(bool has_prefix, TokenizerSpec& spec) {
  if (has_prefix) spec.normalizers.emplace_back(step::Prepend{"▁"});
  spec.normalizers.emplace_back(step::Replace{" ", "▁"});
  spec.model.byte_fallback = true;
  spec.decoder = {.kind = DecoderSpec::Kind::fused, .strips_first_space = has_prefix, .byte_fallback = true};
  spec.adds_bos = true;
}

void read_gguf_scores(const GgufFile& file, ModelSpec::Kind kind, ModelSpec& model) {
  model.kind = kind;
  model.scores = number_for_each_token(file, "tokenizer.ggml.scores", model.tokens.size(), 0);
}

void read_gguf_sentencepiece(const GgufFile& file, TokenizerSpec& spec) {
  read_gguf_scores(file, ModelSpec::Kind::scored_bpe, spec.model);
  read_gguf_roles(file, {1, 2, 0}, spec);
  mark_spaces(file.flag("tokenizer.ggml.add_space_prefix").value_or(true), spec);
}

void read_gguf_gemma4(const GgufFile& file, TokenizerSpec& spec) {
  spec.model.kind = ModelSpec::Kind::character_bpe;
  read_gguf_merges(file, spec.model);
  read_gguf_roles(file, {-1, -1, -1}, spec);
  mark_spaces(false, spec);
}

void read_gguf_unigram(const GgufFile& file, TokenizerSpec& spec) {
  read_gguf_scores(file, ModelSpec::Kind::unigram, spec.model);
  read_gguf_roles(file, {-1, 1, 2}, spec);
  step::SentencePieceNormalizer normalizer{
      .add_dummy_prefix = file.flag("tokenizer.ggml.add_space_prefix").value_or(false),
      .remove_extra_whitespaces = file.flag("tokenizer.ggml.remove_extra_whitespaces").value_or(false)};
  for (const double byte : file.numbers("tokenizer.ggml.precompiled_charsmap"))
    normalizer.charsmap += static_cast<char>(static_cast<int>(std::clamp(byte, -128.0, 255.0)));
  spec.decoder = {.kind = DecoderSpec::Kind::sentencepiece,
                  .strips_first_space = normalizer.add_dummy_prefix};
  if (file.flag("tokenizer.ggml.normalizer.nfc") == true) spec.normalizers = {step::NormalForm::nfc};
  spec.normalizers.emplace_back(std::move(normalizer));
}

// The file marks the pieces that begin a word with ▁, where WordPiece marks the others with ##.
void read_gguf_wordpiece(const GgufFile& file, TokenizerSpec& spec) {
  constexpr std::string_view kMark = "▁";
  ModelSpec& model = spec.model;
  for (TokenId id = 0; id < model.tokens.size(); ++id) {
    const std::string text(model.tokens.bytes(id));
    if (model.tokens.kind(id) == TokenKind::text)
      model.tokens.set(id, text.starts_with(kMark) ? text.substr(kMark.size()) : "##" + text,
                       TokenKind::text);
  }
  model.kind = ModelSpec::Kind::wordpiece;
  model.max_word_characters = SIZE_MAX;
  read_gguf_roles(file, {101, file.integer("tokenizer.ggml.seperator_token_id").value_or(102), 100}, spec);
  const bool lowercase = file.flag("tokenizer.ggml.normalizer.lowercase").value_or(true);
  spec.normalizers = {step::BertNormalizer{
      .strip_accents = file.flag("tokenizer.ggml.normalizer.strip_accents").value_or(lowercase),
      .lowercase = lowercase}};
  spec.pre_tokenizers = {step::BertPreTokenizer{}};
  spec.decoder = {DecoderSpec::Kind::wordpiece};
  spec.adds_bos = true;
}

struct GgufTokenizerKind {
  std::string_view name;
  void (*read)(const GgufFile&, TokenizerSpec&);
};

constexpr GgufTokenizerKind kGgufTokenizerKinds[] = {{"gpt2", read_gguf_byte_level},
                                                     {"llama", read_gguf_sentencepiece},
                                                     {"gemma4", read_gguf_gemma4},
                                                     {"t5", read_gguf_unigram},
                                                     {"bert", read_gguf_wordpiece}};

}  // namespace

TokenizerSpec read_gguf_tokenizer(const GgufFile& file) {
  const std::string_view name = file.text("tokenizer.ggml.model").value_or("none");
  const auto* kind = std::ranges::find(kGgufTokenizerKinds, name, &GgufTokenizerKind::name);
  if (kind == std::end(kGgufTokenizerKinds)) refuse_gguf("tokenizer", name, "model");
  TokenizerSpec spec;
  read_gguf_tokens(file, spec);
  kind->read(file, spec);
  strip_after_phi3_tokens(file, spec);
  // Gemma 4 needs its BOS, though early files say otherwise.
  spec.adds_bos = file.flag("tokenizer.ggml.add_bos_token").value_or(spec.adds_bos) || name == "gemma4";
  return spec;
}

}  // namespace tessera

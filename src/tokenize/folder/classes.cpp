#include "tokenize/folder/classes.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/words.h"
#include "tokenize/models/models.h"

namespace tessera {
namespace {

constexpr TokenId kMaxExtraIds = 1 << 16;

constexpr std::string_view kEndOfTextToken = "<|endoftext|>";
constexpr ClassTokens kGpt2Tokens = {{kEndOfTextToken, kEndOfTextToken, kEndOfTextToken}};
constexpr ClassTokens kNeoxTokens = {{kEndOfTextToken, kEndOfTextToken, kEndOfTextToken, "", "<|padding|>"}};
constexpr ClassTokens kQwenTokens = {{"", kEndOfTextToken, kEndOfTextToken, "", kEndOfTextToken}, true};
constexpr ClassTokens kXlmRobertaTokens = {
    {"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"}, false, ClassTokens::Start::bos};
constexpr ClassTokens kRobertaTokens = {kXlmRobertaTokens.defaults, false, ClassTokens::Start::cls};

template <Pattern pattern, bool normalizes>
void byte_level_steps(const SideFiles& side, TokenizerSpec& spec) {
  if (normalizes) spec.normalizers = {step::NormalForm::nfc};
  spec.pre_tokenizers = {step::split_by(pattern)};
  // ByteLevel adds the space. Where a Split comes before it, every piece gets one.
  const auto place = pattern == Pattern::gpt2 ? spec.pre_tokenizers.begin() : spec.pre_tokenizers.end();
  if (side.add_prefix_space == true) spec.pre_tokenizers.insert(place, step::PrefixSpace{});
}

// To transformers, the user-defined pieces of a .model file are added tokens.
void leave_sentencepiece(ModelSpec::Kind kind, TokenizerSpec& spec) {
  spec.model.kind = kind;
  spec.model.library.reset();
  for (const TokenId id : std::exchange(spec.model.user_defined, {}))
    spec.added.push_back({std::string(spec.model.tokens.bytes(id)), id, false});
}

step::Metaspace::Prefix llama_prefix(const SideFiles& side) {
  using enum step::Metaspace::Prefix;
  return side.add_prefix_space == false ? never : side.legacy == true ? always : first;
}

void llama_spacing(const SideFiles& side, TokenizerSpec& spec) {
  spec.normalizers.clear();
  spec.pre_tokenizers = {step::Metaspace{llama_prefix(side), false}};
  spec.decoder = {.kind = DecoderSpec::Kind::fused,
                  .strips_first_space = side.add_prefix_space != false,
                  .byte_fallback = true};
}

// transformers takes only the pieces from the .model file. It ignores their scores and the normalizer.
void llama_steps(const SideFiles& side, TokenizerSpec& spec) {
  leave_sentencepiece(ModelSpec::Kind::character_bpe, spec);
  spec.model.merges = every_merge(spec.model.tokens);
  spec.model.byte_fallback = true;
  llama_spacing(side, spec);
}

// Only transformers 4 reads Gemma's .model file, and it leaves the steps to sentencepiece.
void gemma_steps(const SideFiles& side, TokenizerSpec& spec) {
  spec.adds_bos = side.add_bos_token.value_or(true);
}

void unigram_steps(bool has_prefix, TokenizerSpec& spec) {
  using enum step::Metaspace::Prefix;
  leave_sentencepiece(ModelSpec::Kind::unigram, spec);
  spec.model.byte_fallback = false;
  for (const step::Normalizer& old : std::exchange(spec.normalizers, {})) {
    const auto* own = std::get_if<step::SentencePieceNormalizer>(&old);
    if (own != nullptr && !own->charsmap.empty()) spec.normalizers = {step::Precompiled{own->charsmap}};
  }
  spec.pre_tokenizers = {step::WhitespaceSplit{}, step::Metaspace{has_prefix ? always : never}};
  spec.decoder = {.kind = DecoderSpec::Kind::metaspace, .strips_first_space = has_prefix};
}

void append_special_piece(const std::string& text, TokenizerSpec& spec) {
  const TokenId id = spec.model.tokens.size();
  spec.model.tokens.set(id, text, TokenKind::text);
  spec.model.scores.push_back(0);
  spec.added.push_back({text, id});
}

void t5_steps(const SideFiles& side, TokenizerSpec& spec) {
  unigram_steps(true, spec);
  if (side.extra_ids > kMaxExtraIds)
    fail("extra_ids is over the limit of {}; check {}", kMaxExtraIds, kTokenizerConfig);
  for (TokenId i = side.extra_ids.value_or(100); i-- > 0;)
    append_special_piece(fmt::format("<extra_id_{}>", i), spec);
}

// fairseq's four first tokens take the place of the file's three, so every other id is one more.
void xlm_roberta_steps(const SideFiles& side, TokenizerSpec& spec) {
  constexpr TokenId kReplaced = 3;
  unigram_steps(side.add_prefix_space.value_or(true), spec);
  const Vocabulary pieces = std::exchange(spec.model.tokens, {});
  const std::vector<double> scores = std::exchange(spec.model.scores, {});
  std::erase_if(spec.added, [](const AddedToken& token) { return token.id < kReplaced; });
  for (AddedToken& token : spec.added) ++token.id;
  const auto append = [&](std::size_t role) {
    const std::optional<AddedToken>& named = side.roles[role];
    append_special_piece(named ? named->text : std::string(kXlmRobertaTokens.defaults[role]), spec);
  };
  for (const std::size_t role : {kBosRole, kPadRole, kEosRole, kUnknownRole}) append(role);
  spec.model.unknown = spec.added.back().id;
  for (TokenId id = kReplaced; id < pieces.size(); ++id) {
    spec.model.tokens.set(id + 1, pieces.bytes(id), pieces.kind(id));
    spec.model.scores.push_back(scores.at(id));
  }
  append(kMaskRole);
  spec.adds_bos = true;
}

void roberta_steps(const SideFiles& side, TokenizerSpec& spec) {
  byte_level_steps<Pattern::gpt2, false>(side, spec);
  spec.adds_bos = true;
}

// The settings of its normalizer were applied when vocab.txt was read.
void bert_steps(const SideFiles& side, TokenizerSpec& spec) {
  if (const std::optional<AddedToken>& unknown = side.roles[kUnknownRole])
    spec.model.unknown = spec.find(unknown->text);
}

void no_more_steps(const SideFiles& /*side*/, TokenizerSpec& /*spec*/) {}

void qwen_rank_steps(const SideFiles& /*side*/, TokenizerSpec& spec) {
  spec.normalizers = {step::NormalForm::nfc};
}

template <class Step>
Step* find_step(auto& steps) {
  const auto found =
      std::ranges::find_if(steps, [](const auto& each) { return std::holds_alternative<Step>(each); });
  return found == steps.end() ? nullptr : &std::get<Step>(*found);
}

// Each of these lets the settings in a class's config win over its tokenizer.json, as transformers does.
template <Pattern pattern, bool normalizes>
void byte_level_settings(const SideFiles& side, TokenizerSpec& spec) {
  const bool has_prefix = find_step<step::PrefixSpace>(spec.pre_tokenizers) != nullptr;
  if (spec.model.is_byte_level() && side.add_prefix_space == !has_prefix)
    byte_level_steps<pattern, normalizes>(side, spec);
}

void llama_settings(const SideFiles& side, TokenizerSpec& spec) {
  const auto* metaspace = find_step<step::Metaspace>(spec.pre_tokenizers);
  const bool prepends = find_step<step::Prepend>(spec.normalizers) != nullptr;
  const bool differs =
      metaspace != nullptr ? metaspace->prefix != llama_prefix(side) : side.add_prefix_space == !prepends;
  if (differs && !spec.model.is_byte_level()) llama_spacing(side, spec);
}

void xlm_roberta_settings(const SideFiles& side, TokenizerSpec& spec) {
  using enum step::Metaspace::Prefix;
  auto* metaspace = find_step<step::Metaspace>(spec.pre_tokenizers);
  if (metaspace == nullptr || !side.add_prefix_space) return;
  metaspace->prefix = *side.add_prefix_space ? always : never;
  spec.decoder.strips_first_space = *side.add_prefix_space;
}

void bert_settings(const SideFiles& side, TokenizerSpec& spec) {
  auto* bert = find_step<step::BertNormalizer>(spec.normalizers);
  if (bert == nullptr) return;
  if (side.do_lower_case == !bert->lowercase) bert->strip_accents = bert->lowercase = !bert->lowercase;
  bert->strip_accents = side.strip_accents.value_or(bert->strip_accents);
  bert->pad_chinese = side.tokenize_chinese_chars.value_or(bert->pad_chinese);
}

struct TokenizerClass {
  std::string_view names;        // each without "Tokenizer"
  std::string_view model_types;  // those that imply it
  VocabularyFormat format;
  void (*set_steps)(const SideFiles&, TokenizerSpec&);
  ClassTokens tokens;
  void (*apply_settings)(const SideFiles&, TokenizerSpec&) = no_more_steps;
};

constexpr TokenizerClass kTokenizerClasses[] = {
    {"GPT2 CodeGen", "gpt2 codegen gpt_neo gptj opt phi starcoder2", VocabularyFormat::vocab_and_merges,
     byte_level_steps<Pattern::gpt2, false>, kGpt2Tokens, byte_level_settings<Pattern::gpt2, false>},
    {"GPTNeoX", "gpt_neox mamba mpt olmo olmoe", VocabularyFormat::vocab_and_merges,
     byte_level_steps<Pattern::gpt2, true>, kNeoxTokens, byte_level_settings<Pattern::gpt2, true>},
    {"Roberta Bart LED Longformer Mvp", "roberta bart led longformer mvp", VocabularyFormat::vocab_and_merges,
     roberta_steps, kRobertaTokens, byte_level_settings<Pattern::gpt2, false>},
    {"Qwen2", "qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen3 qwen3_moe qwen3_next",
     VocabularyFormat::vocab_and_merges, byte_level_steps<Pattern::qwen2, true>, kQwenTokens,
     byte_level_settings<Pattern::qwen2, true>},
    {"Qwen3_5", "qwen3_5 qwen3_5_moe qwen3_5_text", VocabularyFormat::vocab_and_merges,
     byte_level_steps<Pattern::qwen35, true>, kQwenTokens, byte_level_settings<Pattern::qwen35, true>},
    {"Llama", "", VocabularyFormat::sentencepiece, llama_steps, {{"<s>", "</s>", "<unk>"}}, llama_settings},
    {"Gemma",
     "gemma gemma2 gemma3 gemma3_text",
     VocabularyFormat::sentencepiece,
     gemma_steps,
     {{"<bos>", "<eos>", "<unk>", "", "<pad>", "", "<mask>"}}},
    {"T5", "t5 mt5", VocabularyFormat::sentencepiece, t5_steps, {{"", "</s>", "<unk>", "", "<pad>"}}},
    {"XLMRoberta", "xlm-roberta", VocabularyFormat::sentencepiece, xlm_roberta_steps, kXlmRobertaTokens,
     xlm_roberta_settings},
    {"Bert ConvBert DistilBert Electra MobileBert SqueezeBert",
     "bert convbert distilbert electra mobilebert squeezebert",
     VocabularyFormat::vocab_txt,
     bert_steps,
     {{"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}, false, ClassTokens::Start::cls},
     bert_settings},
    {"QWen", "qwen", VocabularyFormat::ranks, qwen_rank_steps},
    {"TikToken", "kimi_k2", VocabularyFormat::ranks, no_more_steps},
};

bool names_class(const SideFiles& side, const TokenizerClass& known) {
  constexpr std::string_view kEnding = "Tokenizer";
  const std::string_view name = side.tokenizer_class;
  if (name.empty()) return has_word(known.model_types, side.model_type);
  return name.ends_with(kEnding) && has_word(known.names, name.substr(0, name.size() - kEnding.size()));
}

const TokenizerClass* class_of(const SideFiles& side) {
  const auto* known =
      std::ranges::find_if(kTokenizerClasses, [&](const auto& each) { return names_class(side, each); });
  return known == std::end(kTokenizerClasses) ? nullptr : known;
}

// These files do not mark special tokens. GPT-2's and RoBERTa's are known by name.
void guess_special_tokens(TokenizerSpec& spec) {
  for (const char* name : {"<|endoftext|>", "<s>", "</s>", "<pad>", "<unk>", "<mask>"}) {
    if (const std::optional<TokenId> id = spec.find(name)) spec.added.push_back({name, *id});
  }
  const std::optional<TokenId> end_of_text = spec.find(kEndOfTextToken);
  spec.bos = spec.named_bos = end_of_text ? end_of_text : spec.find("<s>");
  spec.eos = end_of_text ? end_of_text : spec.find("</s>");
}

}  // namespace

void require_known_class(const SideFiles& side, VocabularyFormat format) {
  const TokenizerClass* known = class_of(side);
  if (known != nullptr ? known->format == format : side.tokenizer_class.empty() && side.model_type.empty())
    return;
  const bool stands_alone = format == VocabularyFormat::sentencepiece || format == VocabularyFormat::ranks;
  fail("{}: the steps of {} are not known without a tokenizer.json; save one with transformers{}",
       side.folder, side.tokenizer_class.empty() ? "model_type " + side.model_type : side.tokenizer_class,
       stands_alone ? ", or give " + setting("tokenizer") +
                          " the vocabulary's own file, to read it as its library does"
                    : "");
}

ClassTokens apply_class(const SideFiles& side, VocabularyFormat format, TokenizerSpec& spec) {
  const TokenizerClass* known = class_of(side);
  if (format == VocabularyFormat::tekken) return {};
  if (format == VocabularyFormat::tokenizer_json) {
    if (known == nullptr) return {};
    known->apply_settings(side, spec);
    return known->tokens;
  }

  require_known_class(side, format);
  spec.adds_bos = side.add_bos_token.value_or(spec.adds_bos);
  if (known != nullptr) {
    with_place(side.folder, [&] { known->set_steps(side, spec); });
    return known->tokens;
  }
  if (format == VocabularyFormat::vocab_and_merges) {
    byte_level_steps<Pattern::gpt2, false>(side, spec);
    guess_special_tokens(spec);
  }
  return {};
}

}  // namespace tessera

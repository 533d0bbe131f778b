#include "tokenize/folder/classes.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/error.h"
#include "tokenize/models/models.h"

namespace tessera {
namespace {

constexpr TokenId kMaxExtraIds = 1 << 16;

constexpr std::string_view kEndOfTextToken = "<|endoftext|>";
constexpr ClassTokens kGpt2Tokens = {{kEndOfTextToken, kEndOfTextToken, kEndOfTextToken}};
constexpr ClassTokens kNeoxTokens = {{kEndOfTextToken, kEndOfTextToken, kEndOfTextToken, "", "<|padding|>"}};
constexpr ClassTokens kQwenTokens = {{"", kEndOfTextToken, kEndOfTextToken, "", kEndOfTextToken}, true};
constexpr ClassTokens kRobertaTokens = {{"<s>", "</s>", "<unk>", "</s>", "<pad>", "<s>", "<mask>"}};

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

// transformers takes only the pieces from the .model file. It ignores their scores and the normalizer.
void llama_steps(const SideFiles& side, TokenizerSpec& spec) {
  using enum step::Metaspace::Prefix;
  const bool has_prefix = side.add_prefix_space.value_or(true);
  leave_sentencepiece(ModelSpec::Kind::character_bpe, spec);
  spec.model.merges = every_merge(spec.model.tokens);
  spec.model.byte_fallback = true;
  spec.normalizers.clear();
  spec.pre_tokenizers = {step::Metaspace{!has_prefix ? never : side.legacy == true ? always : first, false}};
  spec.decoder = {.kind = DecoderSpec::Kind::fused, .strips_first_space = has_prefix, .byte_fallback = true};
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
    append_special_piece(named ? named->text : std::string(kRobertaTokens.defaults[role]), spec);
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

struct TokenizerClass {
  std::string_view names;        // each without "Tokenizer"
  std::string_view model_types;  // those that imply it
  VocabularyFormat format;
  void (*set_steps)(const SideFiles&, TokenizerSpec&);
  ClassTokens tokens;
};

constexpr TokenizerClass kTokenizerClasses[] = {
    {"GPT2 CodeGen", "gpt2 codegen gpt_neo gptj opt phi starcoder2", VocabularyFormat::vocab_and_merges,
     byte_level_steps<Pattern::gpt2, false>, kGpt2Tokens},
    {"GPTNeoX", "gpt_neox mamba mpt olmo olmoe", VocabularyFormat::vocab_and_merges,
     byte_level_steps<Pattern::gpt2, true>, kNeoxTokens},
    {"Roberta Bart LED Longformer Mvp", "roberta bart led longformer mvp", VocabularyFormat::vocab_and_merges,
     roberta_steps, kRobertaTokens},
    {"Qwen2", "qwen2 qwen2_moe qwen2_vl qwen2_5_vl qwen3 qwen3_moe qwen3_next",
     VocabularyFormat::vocab_and_merges, byte_level_steps<Pattern::qwen2, true>, kQwenTokens},
    {"Qwen3_5", "qwen3_5 qwen3_5_moe qwen3_5_text", VocabularyFormat::vocab_and_merges,
     byte_level_steps<Pattern::qwen35, true>, kQwenTokens},
    {"Llama", "", VocabularyFormat::sentencepiece, llama_steps, {{"<s>", "</s>", "<unk>"}}},
    {"Gemma",
     "gemma gemma2 gemma3 gemma3_text",
     VocabularyFormat::sentencepiece,
     gemma_steps,
     {{"<bos>", "<eos>", "<unk>", "", "<pad>", "", "<mask>"}}},
    {"T5", "t5 mt5", VocabularyFormat::sentencepiece, t5_steps, {{"", "</s>", "<unk>", "", "<pad>"}}},
    {"XLMRoberta", "xlm-roberta", VocabularyFormat::sentencepiece, xlm_roberta_steps, kRobertaTokens},
    {"Bert ConvBert DistilBert Electra MobileBert SqueezeBert",
     "bert convbert distilbert electra mobilebert squeezebert",
     VocabularyFormat::vocab_txt,
     bert_steps,
     {{"", "", "[UNK]", "[SEP]", "[PAD]", "[CLS]", "[MASK]"}}},
    {"QWen", "qwen", VocabularyFormat::ranks, qwen_rank_steps},
    {"TikToken", "kimi_k2", VocabularyFormat::ranks, no_more_steps},
};

// These have their own normalizers, word endings or numbering.
constexpr TokenizerClass kUnsupportedClasses = {
    "Albert Barthez Bartpho BertJapanese Bertweet BioGpt BlenderbotSmall Camembert CLIP Clvp Cohere CpmAnt "
    "CTRL Esm "
    "Flaubert FSMT GPTNeoXJapanese Herbert M2M100 Marian MBart MBart50 Nllb OpenAIGPT Pegasus Phobert PLBart "
    "RoFormer "
    "SeamlessM4T Siglip Speech2Text Vits Wav2Vec2CTC XGLM XLM XLNet",
    "albert barthez bartpho bert-japanese bertweet biogpt blenderbot-small camembert clip clipseg clvp "
    "cohere cpmant ctrl "
    "esm flaubert fsmt gpt_neox_japanese groupvit herbert hubert m2m_100 marian mbart nllb openai-gpt owlv2 "
    "owlvit pegasus "
    "phobert plbart roformer seamless_m4t siglip speech_to_text vits wav2vec2 xglm xlm xlnet"};

bool names_class(const SideFiles& side, const TokenizerClass& known) {
  const bool by_type = side.tokenizer_class.empty();
  const std::string& name = by_type ? side.model_type : side.tokenizer_class;
  std::string_view rest = by_type ? known.model_types : known.names;
  for (std::size_t end = 0; !rest.empty(); rest.remove_prefix(std::min(end + 1, rest.size()))) {
    end = std::min(rest.find(' '), rest.size());
    if (name == fmt::format("{}{}", rest.substr(0, end), by_type ? "" : "Tokenizer")) return true;
  }
  return false;
}

std::string class_in_words(const SideFiles& side) {
  return side.tokenizer_class.empty() ? "the tokenizer of model_type " + side.model_type
                                      : side.tokenizer_class;
}

// These files do not mark special tokens. GPT-2's and RoBERTa's are known by name.
void guess_special_tokens(TokenizerSpec& spec) {
  for (const char* name : {"<|endoftext|>", "<s>", "</s>", "<pad>", "<unk>", "<mask>"}) {
    if (const std::optional<TokenId> id = spec.find(name)) spec.added.push_back({name, *id});
  }
  const std::optional<TokenId> end_of_text = spec.find(kEndOfTextToken);
  spec.bos = end_of_text ? end_of_text : spec.find("<s>");
  spec.eos = end_of_text ? end_of_text : spec.find("</s>");
}

}  // namespace

void refuse_unsupported_class(const SideFiles& side) {
  if (!names_class(side, kUnsupportedClasses)) return;
  fail("{}: {} is not supported without a tokenizer.json; save one with transformers", side.folder,
       class_in_words(side));
}

ClassTokens apply_class(const SideFiles& side, VocabularyFormat format, TokenizerSpec& spec, Log& log) {
  const auto* known =
      std::ranges::find_if(kTokenizerClasses, [&](const auto& each) { return names_class(side, each); });
  const bool is_known = known != std::end(kTokenizerClasses);
  if (format == VocabularyFormat::tokenizer_json) return is_known ? known->tokens : ClassTokens();
  if (format == VocabularyFormat::tekken) return {};

  spec.adds_bos = side.add_bos_token.value_or(spec.adds_bos);
  if (is_known && known->format == format) {
    with_place(side.folder, [&] { known->set_steps(side, spec); });
    return known->tokens;
  }
  if (!side.tokenizer_class.empty() || !side.model_type.empty()) {
    log.warn(
        "{}: the steps of {} are not known for {}, so the ids may differ from transformers'; save a "
        "tokenizer.json with it",
        side.folder, class_in_words(side), std::filesystem::path(spec.source).filename().native());
  }
  if (format == VocabularyFormat::vocab_and_merges) {
    byte_level_steps<Pattern::gpt2, false>(side, spec);
    guess_special_tokens(spec);
  }
  return {};
}

}  // namespace tessera

// The one builder. A spec's parts become stages, from the outside in: added tokens, the normalizers,
// normalized added tokens, each step of the pre-tokenizer, and the cached model.
#include <cmath>

#include "base/error.h"
#include "tokenize/models/models.h"
#include "tokenize/plan.h"
#include "tokenize/spelling.h"
#include "tokenize/split/word_splitters.h"
#include "tokenize/stages/stages.h"

namespace tessera {
namespace {

using ModelKind = ModelSpec::Kind;

std::unique_ptr<PieceModel> make_model(ModelSpec spec, Log& log) {
  if (spec.is_byte_level()) return make_byte_bpe(std::move(spec), log);
  if (spec.kind == ModelKind::unigram) return make_unigram(std::move(spec));
  if (spec.kind == ModelKind::wordpiece) return make_wordpiece(spec);
  return make_character_bpe(std::move(spec), log);
}

// Takes the plan's last splitter. If it ends with none, text is divided wherever the model allows.
std::unique_ptr<Tokenizer> make_core(Vocabulary vocabulary, ModelSpec spec, StepPlan& plan, Log& log,
                                     CpuLevel level) {
  if (spec.library) return make_library_tokenizer(std::move(vocabulary), spec);
  if (spec.kind == ModelKind::float_unigram)
    return make_float_unigram(std::move(vocabulary), std::move(spec), level);
  const bool is_byte_level = spec.is_byte_level();
  std::unique_ptr<PieceModel> model = make_model(std::move(spec), log);
  std::unique_ptr<Splitter> splitter;
  if (!plan.pre_tokenizers.empty() && plan.pre_tokenizers.back().splitter) {
    splitter = std::move(plan.pre_tokenizers.back().splitter);
    plan.pre_tokenizers.pop_back();
  } else if (is_byte_level) {
    splitter = whole_text_splitter();
  } else {
    BytePairs seams = model->seams() != nullptr ? *model->seams() : BytePairs::all();
    if (plan.splits_before_spaces) seams.remove_with_any_first(' ');
    splitter = seam_splitter(seams);
  }
  return make_cached_tokenizer(std::move(vocabulary), std::move(splitter), std::move(model), level);
}

void check_limits(const ModelSpec& model) {
  const bool needs_scores = model.kind == ModelKind::scored_bpe || model.kind == ModelKind::unigram ||
                            model.kind == ModelKind::float_unigram;
  for (TokenId id = 0; id < model.tokens.size(); ++id) {
    if (model.tokens.bytes(id).size() > kMaxModelTokenBytes)
      fail("token {} is over the limit of {} bytes; check the file", id, kMaxModelTokenBytes);
    if (needs_scores && !(id < model.scores.size() && std::abs(model.scores[id]) <= kMaxScore))
      fail("token {} has no score within the limit of {:g}; check the file", id, kMaxScore);
  }
}

// Turns the model's spellings into the bytes that they match.
void prepare_tokens(TokenizerSpec& spec, const StepPlan& plan, bool allow_special) {
  ModelSpec& model = spec.model;
  if (model.kind == ModelKind::ranked_bpe || model.library) return;
  if (!model.is_byte_level()) check_limits(model);
  if (plan.restores_spaces && model.byte_fallback && !spec.find(kSpaceMark))
    fail("byte_fallback with no token for {} is not supported; check the file", kSpaceMark);
  model.tokens = matched_tokens(model, plan.restores_spaces);
  // A merge of a token that no text gives never happens.
  const auto is_unmatched = [&](TokenId id) { return model.tokens.bytes(id).empty(); };
  std::erase_if(model.merges,
                [&](Merge merge) { return is_unmatched(merge.left) || is_unmatched(merge.right); });
  // A Unigram model lists </s> with the best score of all, and would find it in the text by itself.
  for (const AddedToken& token : spec.added) {
    if (model.kind == ModelKind::unigram && token.special && !allow_special &&
        model.tokens.contains(token.id))
      model.tokens.set(token.id, token.text, TokenKind::special);
  }
}

std::unique_ptr<Tokenizer> build_stages(TokenizerSpec& spec, bool allow_special, Log& log, CpuLevel level) {
  StepPlan plan = spec.model.library ? StepPlan() : plan_steps(spec);
  if (spec.model.library) spec.model.user_defined.clear();
  std::vector<AddedToken> raw, normal;
  for (AddedToken& token : spec.added) {
    if (token.single_word && (allow_special || !token.special))
      fail("the added-token setting single_word is not supported; turn it off for {}", token.text);
    AddedToken& found_as = (token.normalized ? normal : raw).emplace_back(token);
    for (std::size_t i = 0; token.normalized && i < plan.normalizers.size(); ++i)
      found_as.text = normalized(found_as.text, *plan.normalizers[i]);
    if (!spec.model.is_byte_level()) token.text = found_as.text;
  }
  for (const TokenId id : spec.model.user_defined)
    normal.push_back({spaces_restored(spec.model.tokens.bytes(id)), id, false});

  Vocabulary vocabulary = decoded_tokens(spec);
  vocabulary.bos = spec.bos;
  vocabulary.named_bos = spec.named_bos;
  vocabulary.eos = spec.eos;
  vocabulary.pad = spec.pad;
  vocabulary.adds_bos = spec.adds_bos;
  vocabulary.unknown = spec.model.is_byte_level() ? std::nullopt : spec.model.unknown;
  vocabulary.adds_leading_space = plan.adds_leading_space;
  prepare_tokens(spec, plan, allow_special);

  const bool is_byte_level = spec.model.is_byte_level();
  std::unique_ptr<Tokenizer> tokenizer =
      make_core(std::move(vocabulary), std::move(spec.model), plan, log, level);
  for (auto step = plan.pre_tokenizers.rbegin(); step != plan.pre_tokenizers.rend(); ++step) {
    tokenizer = step->splitter
                    ? with_splitter(std::move(tokenizer), std::move(step->splitter))
                    : with_normalizer(std::move(tokenizer), std::move(step->normalizer), plan.coverage);
  }
  const auto special = std::make_shared<SpecialText>(allow_special, log);
  tokenizer = with_added_tokens(std::move(tokenizer), std::move(normal), special,
                                {.spaces_are_marks = plan.restores_in_normalizer,
                                 .inner_ignores_start = is_byte_level && plan.pre_tokenizers.empty()});
  for (auto step = plan.normalizers.rbegin(); step != plan.normalizers.rend(); ++step)
    tokenizer = with_normalizer(std::move(tokenizer), std::move(*step), plan.coverage);
  return with_added_tokens(std::move(tokenizer), std::move(raw), special);
}

}  // namespace

std::optional<TokenId> TokenizerSpec::find(std::string_view text) const {
  if (const auto token = std::ranges::find(added, text, &AddedToken::text); token != added.end())
    return token->id;
  for (TokenId id = model.tokens.size(); id-- > 0;) {
    if (model.tokens.contains(id) && model.tokens.bytes(id) == text) return id;
  }
  return std::nullopt;
}

bool TokenizerSpec::has_id(TokenId id) const {
  return model.tokens.contains(id) || std::ranges::count(added, id, &AddedToken::id) != 0;
}

std::unique_ptr<Tokenizer> build_tokenizer(TokenizerSpec spec, bool allow_special, Log& log, CpuLevel level) {
  return with_place(spec.source, [&] { return build_stages(spec, allow_special, log, level); });
}

}  // namespace tessera

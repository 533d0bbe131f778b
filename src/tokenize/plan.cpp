#include "tokenize/plan.h"

#include "base/error.h"
#include "tokenize/split/word_splitters.h"

namespace tessera {
namespace {

std::unique_ptr<Normalizer> space_restorer() { return replacer(std::string(kSpaceMark), " "); }

// Adds one step at a time.
class Planner {
 public:
  StepPlan finish() {
    add_waiting_splits();
    return std::move(plan_);
  }

  void operator()(step::NormalForm form) {
    using enum step::NormalForm;
    const bool compatibility = form == nfkc || form == nfkd;
    normalize(form == nfc || form == nfkc ? composer(compatibility) : decomposer(compatibility));
  }
  void operator()(step::Lowercase) { normalize(lowercaser()); }
  void operator()(step::StripAccents) { normalize(accent_stripper(), "StripAccents"); }
  void operator()(step::BertNormalizer settings) { normalize(bert_normalizer(settings), "BertNormalizer"); }
  void operator()(const step::Precompiled& step) { normalize(hugging_face_charsmap(step.charsmap)); }
  void operator()(const step::ReplaceSpaceRuns& step) {
    normalize(space_run_replacer(step.to), step.to == " " || step.to == kSpaceMark ? "" : "Replace");
  }
  void operator()(step::Strip sides) {
    normalize(stripper(sides, Blanks::whitespace), sides.left ? "Strip" : "");
  }

  void operator()(const step::Replace& step) {
    const bool is_one_for_one = utf8::decode(step.from, 0).size == step.from.size() && !step.to.empty();
    normalize(replacer(step.from, step.to), is_one_for_one ? "" : "Replace");
  }

  void operator()(const step::Prepend& step) {
    normalize(prefixer({.text = step.text, .unless_present = false}),
              step.text == kSpaceMark ? "" : "Prepend");
    plan_.adds_leading_space |= step.text == kSpaceMark;
  }

  void operator()(const step::SentencePieceNormalizer& step) {
    normalize(sentencepiece_charsmap(step.charsmap));
    if (step.remove_extra_whitespaces) {
      normalize(stripper({.left = true}, Blanks::spaces));
      normalize(space_run_replacer(" "));
    }
    if (step.add_dummy_prefix) normalize(prefixer({.unless_present = false}));
    restore_spaces();
    if (step.remove_extra_whitespaces) normalize(stripper({.right = true}, Blanks::spaces));
    plan_.adds_leading_space = step.add_dummy_prefix;
    plan_.coverage = Coverage::last_token;
  }

  void restore_spaces() {
    normalize(space_restorer());
    plan_.restores_spaces = plan_.restores_in_normalizer = true;
  }

  void operator()(const RegexSplit& step) { splits_.push_back(step); }
  void operator()(step::PrefixSpace) { add_prefix({}); }
  void operator()(step::WhitespaceSplit) { split_words(whitespace_splitter()); }
  void operator()(step::BertPreTokenizer) { split_words(bert_splitter()); }

  void operator()(step::Metaspace step) {
    using enum step::Metaspace::Prefix;
    // The reference knows the first piece by its offset, which these steps can move.
    if (step.prefix == first && (has_split_ || !splits_.empty()) && !plan_.normalizers.empty())
      fail(
          "the prepend_scheme \"first\" after both a normalizer and a split is not supported; check the "
          "file");
    if (step.prefix == first && !moves_start_.empty())
      fail("the prepend_scheme \"first\" after the normalizer {} is not supported; check the file",
           moves_start_);
    change_pieces(space_restorer());
    if (step.prefix != never) add_prefix({.first_piece_only = step.prefix == first});
    plan_.restores_spaces = true;
    plan_.splits_before_spaces = step.split;
    plan_.adds_leading_space |= step.prefix != never;
  }

  void change_pieces(std::unique_ptr<Normalizer> normalizer) {
    add_waiting_splits();
    plan_.pre_tokenizers.push_back({nullptr, std::move(normalizer)});
  }

 private:
  // `name` is given for a step that may remove the first character.
  void normalize(std::unique_ptr<Normalizer> normalizer, std::string_view name = "") {
    plan_.normalizers.push_back(std::move(normalizer));
    if (!name.empty()) moves_start_ = name;
  }

  void split(std::unique_ptr<Splitter> splitter) {
    plan_.pre_tokenizers.push_back({std::move(splitter), nullptr});
    has_split_ = true;
  }

  // Several splits in a row may become one splitter.
  void add_waiting_splits() {
    for (std::unique_ptr<Splitter>& splitter : splitters_for(std::exchange(splits_, {})))
      split(std::move(splitter));
  }

  void add_prefix(Prefix prefix) {
    prefix.after_splitter = has_split_ || !splits_.empty();
    change_pieces(prefixer(std::move(prefix)));
  }

  void split_words(std::unique_ptr<Splitter> splitter) {
    add_waiting_splits();
    split(std::move(splitter));
    plan_.adds_leading_space = true;
  }

  StepPlan plan_;
  std::vector<RegexSplit> splits_;
  bool has_split_ = false;
  std::string_view moves_start_;
};

bool writes_space_marks(const step::Normalizer& step) {
  const auto* replace = std::get_if<step::Replace>(&step);
  return replace != nullptr && replace->from == " " && replace->to == kSpaceMark;
}

bool splits_on_space(const step::PreTokenizer& step) {
  const auto* split = std::get_if<RegexSplit>(&step);
  return split != nullptr && split->regex == "\\x20" && !split->inverted;
}

// T5's and XLM-R's two steps come to one space before each word, and need not handle the words one by one.
bool marks_each_word(std::span<const step::PreTokenizer> steps) {
  if (steps.size() != 2 || !std::holds_alternative<step::WhitespaceSplit>(steps[0])) return false;
  const auto* metaspace = std::get_if<step::Metaspace>(&steps[1]);
  return metaspace != nullptr && metaspace->split && metaspace->prefix == step::Metaspace::Prefix::always;
}

}  // namespace

StepPlan plan_steps(const TokenizerSpec& spec) {
  Planner planner;
  std::span<const step::Normalizer> normalizers = spec.normalizers;
  std::span<const step::PreTokenizer> steps = spec.pre_tokenizers;
  // Llama 2's and Gemma's. A Split on the space, after every space is replaced, finds nothing.
  const bool ends_with_marks = !spec.model.is_byte_level() && !normalizers.empty() &&
                               writes_space_marks(normalizers.back()) &&
                               std::ranges::all_of(steps, splits_on_space);
  for (const step::Normalizer& step : normalizers.first(normalizers.size() - ends_with_marks))
    std::visit(planner, step);
  if (ends_with_marks) {
    planner.restore_spaces();
    steps = {};
  } else if (marks_each_word(steps)) {
    planner.change_pieces(word_spacer());
    steps = steps.subspan(1);
  }
  for (const step::PreTokenizer& step : steps) std::visit(planner, step);
  StepPlan plan = planner.finish();
  plan.adds_leading_space &= !spec.model.is_byte_level();
  return plan;
}

}  // namespace tessera

// Stage one of the two-stage tokenizer: words, labels and lower case.
#include <utf8proc.h>

#include <unordered_map>

#include "base/error.h"
#include "tokenize/formats/lines.h"
#include "tokenize/stages/stage.h"
#include "tokenize/stages/stages.h"
#include "tokenize/unicode.h"

namespace tessera {
namespace {

// Whether the nearest character that has a say, from `at` in one direction, is a letter with case.
bool cased_letter_near(std::string_view word, std::size_t at, bool forward) {
  while (forward ? at < word.size() : at > 0) {
    const utf8::Char next = forward ? utf8::decode(word, at) : utf8::decode_before(word, at);
    const unicode::Properties properties = unicode::properties(next.code);
    const std::string_view category = properties.category();
    const bool ignorable = category == "Mn" || category == "Me" || category == "Cf" || category == "Lm" ||
                           category == "Sk" || std::u32string_view(U"'.:·‘’").find(next.code) != word.npos;
    if (!ignorable)
      return properties.kind == unicode::Class::upper || properties.kind == unicode::Class::lower;
    at = forward ? at + next.size : at - next.size;
  }
  return false;
}

// As Python's str.lower, which has two rules beyond one letter for one.
void lowercase(std::string_view word, Rewrite& rewrite) {
  for (std::size_t at = 0, end = 0; at < word.size(); at = end) {
    const utf8::Char next = utf8::decode(word, at);
    end = at + next.size;
    auto lower =
        next.valid() ? static_cast<char32_t>(utf8proc_tolower(static_cast<int>(next.code))) : next.code;
    if (lower == next.code) continue;
    if (next.code == U'Σ' && cased_letter_near(word, at, false) && !cased_letter_near(word, end, true))
      lower = U'ς';
    std::string replacement;
    utf8::append(replacement, lower);
    if (next.code == U'İ') utf8::append(replacement, U'\u0307');
    rewrite.replace(at, end, replacement);
  }
}

class TwoStage final : public Stage {
 public:
  TwoStage(std::unique_ptr<Tokenizer> inner, StageOne settings)
      : Stage(std::move(inner)), settings_(std::move(settings)), vocabulary_(Stage::vocabulary().copy()) {
    vocabulary_.adds_leading_space = vocabulary_.spacing.drops_first_space = true;
    for (const std::string& label : settings_.labels) {
      const TokenId id = label_ids_[label] = vocabulary_.size();
      vocabulary_.set(id, label, TokenKind::label);
    }
  }

  const Vocabulary& vocabulary() const override { return vocabulary_; }
  std::size_t last_cut(std::string_view window) const override { return settings_.words->last_cut(window); }

 private:
  void encode(PaddedText text, const Call& call) const override {
    // A tokenizer that puts a space in front by itself must not get a second.
    const bool needs_space = !Stage::vocabulary().adds_leading_space;
    for_each_piece(*settings_.words, text, [&](std::uint32_t start, std::uint32_t end) {
      const PaddedText word = text.substr(start, end - start);
      if (const auto label = label_ids_.find(word); label != label_ids_.end()) {
        return call.emit(label->second, start, end);
      }
      call.scratch.clear();
      Rewrite rewrite(word, call.scratch, call.spans != nullptr);
      if (needs_space) rewrite.replace(0, 0, " ");
      if (settings_.lowercase) lowercase(word, rewrite);
      rewrite.finish();
      call.pass_changed(rewrite.text(), TextStart::document,
                        [&](TextSpan span) { return rewrite.to_original(span).moved_by(start); });
    });
  }

  StageOne settings_;
  Vocabulary vocabulary_;
  std::unordered_map<std::string_view, TokenId> label_ids_;
};

}  // namespace

std::unique_ptr<Tokenizer> with_stage_one(std::unique_ptr<Tokenizer> inner, StageOne settings) {
  return std::make_unique<TwoStage>(std::move(inner), std::move(settings));
}

std::vector<std::string> parse_labels(std::string_view text) {
  std::vector<std::string> labels;
  std::unordered_map<std::string_view, std::size_t> lines;
  for_each_line(text, [&](std::string_view label, std::size_t number) {
    if (utf8::find_invalid(label) != label.npos) fail("line {}: not UTF-8; save the file as UTF-8", number);
    const auto [earlier, is_new] = lines.emplace(label, number);
    if (!is_new) fail("line {}: the label {} is on line {} too; remove one", number, label, earlier->second);
    labels.emplace_back(label);
  });
  return labels;
}

}  // namespace tessera

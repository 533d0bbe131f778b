#include "tokenize/normalize/charsmap.h"

#include <utf8proc.h>

#include "tokenize/normalize/normalizer.h"
#include "tokenize/unicode.h"

namespace tessera {
namespace {

using Prefer = Charsmap::Prefer;

[[noreturn]] void refuse_charsmap() { fail("the precompiled charsmap is damaged; download the file again"); }

// sentencepiece replaces the longest key, and writes U+FFFD for each byte that is not UTF-8.
class LongestMatches final : public Normalizer {
 public:
  explicit LongestMatches(std::string_view charsmap) : map_(charsmap), suspects_(map_.openings()) {
    for (int byte = 0x80; byte < 0x100; ++byte) suspects_.add_with_any_second(static_cast<char>(byte));
  }

  [[gnu::flatten]] void apply(PaddedText text, TextStart, Rewrite& rewrite) const override {
    for (std::size_t at = 0, end = 0; (at = suspects_.find(text, end)) < text.size();) {
      const Charsmap::Match match =
          map_.openings().has(&text[at]) ? map_.match(text.substr(at), Prefer::longest) : Charsmap::Match();
      const utf8::Char next = utf8::decode(text, at);
      end = at + (match.size != 0 ? match.size : next.size);
      if (match.size != 0 || !next.valid())
        rewrite.replace(at, end, match.size != 0 ? match.replacement : utf8::kReplacement);
    }
  }

  bool is_boundary(Gap gap) const override { return !map_.seams().has(gap.two_bytes); }

 private:
  Charsmap map_;
  BytePairs suspects_;
};

// Finds the breaks between grapheme clusters by the rules of Unicode 17. Debian's utf8proc knows those of 15,
// so it is shown an old mark for each newer one, and the rule for Indic conjuncts is added here.
class Graphemes {
 public:
  explicit Graphemes(char32_t first) : before_(known_as(first)), after_consonant_(is_consonant(first)) {}

  bool breaks_before(char32_t code) {
    code = known_as(code);
    const bool joins = linked_ && is_consonant(code);
    const bool breaks =
        utf8proc_grapheme_break_stateful(static_cast<int>(before_), static_cast<int>(code), &state_);
    const int kind = utf8proc_get_property(static_cast<int>(code))->boundclass;
    const bool extends =
        (kind == UTF8PROC_BOUNDCLASS_EXTEND && code != 0x200C) || kind == UTF8PROC_BOUNDCLASS_ZWJ;
    linked_ = extends && (linked_ || (after_consonant_ && is_virama(code)));
    after_consonant_ = extends ? after_consonant_ : is_consonant(code);
    before_ = code;
    return breaks && !joins;
  }

  // Whether there is a break between these, whatever comes before them.
  static bool always_break(char32_t before, char32_t after) {
    const bool may_continue = before >= 0x300 && (!Graphemes('a').breaks_before(before) || before >= 0x1F1E6);
    return !may_continue && Graphemes(before).breaks_before(after);
  }

 private:
  static char32_t known_as(char32_t code) {
    if (code == utf8::kInvalid) return 0;
    const bool is_newer_mark = (code >= 0x1ACF && code <= 0x1AEB && (code | 1) != 0x1ADF) ||
                               (unicode::class_of(code) == unicode::Class::mark &&
                                utf8proc_category(static_cast<int>(code)) == UTF8PROC_CATEGORY_CN);
    return is_newer_mark ? 0x300 : code;
  }

  // Devanagari, Bengali, Gujarati, Oriya, Telugu and Malayalam, whose blocks are laid out alike.
  static bool forms_conjuncts(char32_t code) {
    return code >= 0x900 && code < 0xD80 && (0b101011011 >> ((code - 0x900) >> 7) & 1) != 0;
  }
  static bool is_virama(char32_t code) { return forms_conjuncts(code) && code % 0x80 == 0x4D; }
  static bool is_consonant(char32_t code) {
    const char32_t place = code % 0x80;
    return forms_conjuncts(code) && unicode::is_letter(unicode::class_of(code)) &&
           ((place >= 0x15 && place <= 0x39) || (place >= 0x58 && place <= 0x5F));
  }

  char32_t before_;
  utf8proc_int32_t state_ = 0;
  bool after_consonant_;
  bool linked_ = false;
};

// Hugging Face's tokenizers replaces a whole grapheme of under six bytes for the shortest key that it starts
// with. In any other grapheme it looks up each character alone.
class GraphemeMatches final : public Normalizer {
 public:
  explicit GraphemeMatches(std::string_view charsmap) : map_(charsmap) {}

  [[gnu::flatten]] void apply(PaddedText text, TextStart, Rewrite& rewrite) const override {
    std::size_t known_break = 0;
    for (std::size_t at = 0, end = 0; (at = map_.openings().find(text, end)) < text.size();) {
      const Charsmap::Match match = map_.match(text.substr(at, kMaxGraphemeBytes), Prefer::shortest);
      end = at + utf8::decode(text, at).size;
      if (match.size == 0) continue;
      // Where the next character cannot join this one, both rules give the same, and no grapheme is needed.
      if (const std::size_t own_end = grapheme_end(text, at, kMaxGraphemeBytes + 1);
          own_end != end && own_end - at <= kMaxGraphemeBytes) {
        known_break = break_from(text, known_break, at);
        if (known_break == at && at + match.size <= own_end) end = own_end;
      }
      if (at + match.size <= end) rewrite.replace(at, end, match.replacement);
    }
  }

  bool is_boundary(Gap gap) const override { return Graphemes::always_break(gap.before, gap.after); }

 private:
  static constexpr std::size_t kMaxGraphemeBytes = 5;

  // Of a grapheme that starts at `start`, or the first place past `enough` of its bytes.
  static std::size_t grapheme_end(std::string_view text, std::size_t start, std::size_t enough) {
    utf8::Char next = utf8::decode(text, start);
    Graphemes graphemes(next.code);
    std::size_t end = start + next.size;
    while (end < text.size() && end - start < enough &&
           !graphemes.breaks_before((next = utf8::decode(text, end)).code))
      end += next.size;
    return end;
  }

  // The first break at or after `at`, given any other break that is not past that one.
  [[gnu::noinline]] static std::size_t break_from(std::string_view text, std::size_t known, std::size_t at) {
    std::size_t start = std::max(at, known);
    while (start > known &&
           !Graphemes::always_break(utf8::decode_before(text, start).code, utf8::decode(text, start).code))
      start -= utf8::decode_before(text, start).size;
    while (start < at) start = grapheme_end(text, start, text.size());
    return start;
  }

  Charsmap map_;
};

}  // namespace

Charsmap::Charsmap(std::string_view serialized) {
  if (serialized.empty()) return;
  std::uint32_t size = 0;
  serialized.copy(reinterpret_cast<char*>(&size), sizeof size);
  if (size < sizeof(Unit) || serialized.size() <= sizeof size + size) refuse_charsmap();
  units_.resize(size / sizeof(Unit));
  serialized.copy(reinterpret_cast<char*>(units_.data()), units_.size() * sizeof(Unit), sizeof size);
  replacements_ = serialized.substr(sizeof size + size);
  root_ = units_[0].offset();
  find_pairs();
}

const char* Charsmap::replacement_at(std::uint32_t leaf) const {
  if (leaf >= units_.size() || units_[leaf].value() >= replacements_.size()) refuse_charsmap();
  return &replacements_[units_[leaf].value()];
}

// Keys share their ends, so a walk from the root would meet most units many times. This meets each twice.
void Charsmap::find_pairs() {
  const auto is_child = [&](std::uint32_t at) {
    return units_[at].label() != 0 && units_[at].label() < 0x100;
  };
  std::vector<std::string> labels_of_children(units_.size() + 0x100);
  for (std::uint32_t at = 0; at < units_.size(); ++at) {
    if (is_child(at)) labels_of_children[at ^ units_[at].label()] += static_cast<char>(units_[at].label());
  }
  for (std::uint32_t at = 0; at < units_.size(); ++at) {
    const std::uint32_t children = at ^ units_[at].offset();
    if (!is_child(at) || children >= labels_of_children.size()) continue;
    const auto first = static_cast<char>(units_[at].label());
    const bool opens = (at ^ units_[at].label()) == root_;
    if (opens && units_[at].ends_key()) openings_.add_with_any_second(first);
    for (const char second : labels_of_children[children]) {
      seams_.add(first, second);
      if (opens) openings_.add(first, second);
    }
  }
}

std::unique_ptr<Normalizer> hugging_face_charsmap(std::string_view charsmap) {
  return std::make_unique<GraphemeMatches>(charsmap);
}

std::unique_ptr<Normalizer> sentencepiece_charsmap(std::string_view charsmap) {
  return std::make_unique<LongestMatches>(charsmap);
}

}  // namespace tessera

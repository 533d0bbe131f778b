#include "tokenize/split/pattern.h"

#include "base/utf8.h"

namespace tessera {
namespace {

using unicode::Class;
using Words = PatternRules::Words;
using Script = PatternRules::Script;

// Sets of classes, as bits.
constexpr unsigned bit(Class kind) { return 1U << static_cast<unsigned>(kind); }
constexpr unsigned kLetter = bit(Class::upper) | bit(Class::lower) | bit(Class::caseless);
constexpr unsigned kMark = bit(Class::mark);
constexpr unsigned kNumber = bit(Class::number);
constexpr unsigned kWhitespace = bit(Class::whitespace);
constexpr unsigned kOther = bit(Class::other);
constexpr unsigned kUnmatched = kOther << 1;
constexpr unsigned kEitherCase = bit(Class::caseless) | kMark;

constexpr bool is_newline(char32_t code) { return code == '\n' || code == '\r'; }
constexpr bool is_ascii_letter(char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }

// Each method is one part of a regex: it takes a position, and returns the end of its match or that position.
class PieceMatcher {
 public:
  PieceMatcher(const PatternRules& rules, std::string_view text, std::size_t start)
      : rules_(rules), text_(text), first_(utf8::decode(text, start).code), zone_(zone_of(first_)) {}

  std::size_t piece(std::size_t at) const {
    if (rules_.words == Words::after_space) return spaced_piece(at);
    if (rules_.script == Script::han && unicode::is_han(first_)) return han_run(at);
    const std::size_t end = rules_.words == Words::by_case     ? cased_word(at)
                            : rules_.words == Words::after_any ? prefixed_word(at)
                                                               : ascii_prefixed_word(at);
    return end != at ? end : non_word(at);
  }

 private:
  // Earlier passes cut the text wherever this changes.
  int zone_of(char32_t code) const {
    if (rules_.numbers_apart && rules_.class_of(code) == Class::number) return 1;
    return rules_.script == Script::cjk && rules_.in_script(code) ? 2 : 0;
  }

  bool is_end(std::size_t at) const {
    return at == text_.size() || (rules_.numbers_apart && zone_of(utf8::decode(text_, at).code) != zone_);
  }

  char byte(std::size_t at) const { return is_end(at) ? '\0' : text_[at]; }

  std::size_t one(unsigned classes, std::size_t at) const {
    if (is_end(at)) return at;
    const utf8::Char next = utf8::decode(text_, at);
    const unsigned found = rules_.is_unmatched(next.code) ? kUnmatched : bit(rules_.class_of(next.code));
    // Han marks are no part of words, but may be among symbols.
    const bool excluded =
        rules_.script == Script::han && (classes & kLetter) != 0 && unicode::is_han(next.code);
    return (found & classes) != 0 && !excluded ? at + next.size : at;
  }

  std::size_t run(unsigned classes, std::size_t at) const {
    for (std::size_t next = one(classes, at); next != at; next = one(classes, at)) at = next;
    return at;
  }

  // `[classes]+` from `first`, after a prefix that began at `at`.
  std::size_t run_after(std::size_t at, std::size_t first, unsigned classes) const {
    const std::size_t end = run(classes, first);
    return end == first ? at : end;
  }

  // ` ?[classes]+`
  std::size_t spaced_run(unsigned classes, std::size_t at) const {
    return run_after(at, at + (text_[at] == ' '), classes);
  }

  std::size_t han_run(std::size_t at) const {
    while (at < text_.size() && unicode::is_han(utf8::decode(text_, at).code))
      at += utf8::decode(text_, at).size;
    return at;
  }

  std::size_t contraction(std::size_t at) const {
    if (!rules_.contractions || byte(at) != '\'') return at;
    const bool any_case = rules_.words != Words::after_space;
    const int fold = any_case ? 0x20 : 0;
    const int first = byte(at + 1) | fold;
    if (first == 's' || first == 'd' || first == 'm' || first == 't') return at + 2;
    if (first == 'l' || first == 'v' || first == 'r')
      return (byte(at + 2) | fold) == (first == 'l' ? 'l' : 'e') ? at + 3 : at;
    return any_case && text_.substr(at + 1).starts_with("ſ") ? at + 3 : at;  // the long s folds to s
  }

  // `[classes]?`, which never takes a newline.
  std::size_t word_prefix(unsigned classes, std::size_t at) const {
    return is_newline(text_[at]) ? at : one(classes, at);
  }

  // `[upper]*[lower]+`, where caseless letters and marks are both. With no lower-case letter to come, the
  // first run gives characters back until it has given one that can be lower case.
  std::size_t word_ending_lower(std::size_t at) const {
    std::size_t last_either = at;
    while (true) {
      at = run(bit(Class::upper), at);
      const std::size_t end = run(kEitherCase, at);
      if (end == at) break;
      last_either = at = end;
    }
    const std::size_t end = run(bit(Class::lower) | kEitherCase, at);
    return end != at ? end : last_either;
  }

  // `\s+(?!\S)|\s`, given the end of the run: its last character is left for what follows.
  std::size_t whitespace(std::size_t at, std::size_t end) const {
    if (is_end(end)) return end;
    const std::size_t last = end - utf8::decode_before(text_, end).size;
    return last == at ? end : last;
  }

  std::size_t number(std::size_t at) const {
    if (rules_.digits == 0) return spaced_run(kNumber, at);
    for (int i = 0; i < rules_.digits; ++i) at = one(kNumber, at);
    return at;
  }

  std::size_t spaced_piece(std::size_t at) const {
    if (const std::size_t end = contraction(at); end != at) return end;
    if (const std::size_t end = number(at); end != at) return end;
    for (const unsigned classes : {kLetter, kOther | kMark}) {
      if (const std::size_t end = spaced_run(classes, at); end != at) return end;
    }
    return whitespace(at, run(kWhitespace, at));
  }

  // Where words go by case, marks are in words and among symbols too.
  unsigned word_classes() const { return rules_.marks_in_words ? kLetter | kMark : kLetter; }
  unsigned symbol_classes() const {
    return rules_.marks_in_words && rules_.words != Words::by_case ? kOther : kOther | kMark;
  }

  std::size_t prefixed_word(std::size_t at) const {
    if (const std::size_t end = contraction(at); end != at) return end;
    return run_after(at, word_prefix(symbol_classes() | kWhitespace, at), word_classes());
  }

  std::size_t cased_word(std::size_t at) const {
    const std::size_t first = word_prefix(symbol_classes() | kWhitespace, at);
    // A mark can be the prefix or the word, in that order.
    for (const std::size_t start : {first, at}) {
      if (const std::size_t end = word_ending_lower(start); end != start) return contraction(end);
    }
    const std::size_t end = run(bit(Class::upper), first);
    return end == first ? at : contraction(end);
  }

  std::size_t ascii_prefixed_word(std::size_t at) const {
    // A byte that is no character counts as ASCII punctuation.
    if (one(kOther, at) == at + 1 && is_ascii_letter(byte(at + 1))) {
      for (++at; is_ascii_letter(byte(at));) ++at;
      return at;
    }
    return run_after(at, word_prefix(kUnmatched | kWhitespace, at), word_classes());
  }

  // What lies between two matches is a piece too. It ends before a character that is the prefix of a word.
  std::size_t unmatched(std::size_t at) const {
    const std::size_t end = run(kUnmatched, at);
    if (end == at || one(word_classes(), end) == end) return end;
    return end - utf8::decode_before(text_, end).size;
  }

  std::size_t non_word(std::size_t at) const {
    if (const std::size_t end = number(at); end != at) return end;
    if (const std::size_t end = unmatched(at); end != at) return end;
    std::size_t end = spaced_run(symbol_classes(), at);
    if (end != at) {
      while (is_newline(byte(end)) || (rules_.symbols_take_slashes && byte(end) == '/')) ++end;
      return end;
    }

    end = run(kWhitespace, at);
    if (rules_.last_whitespace_whole && is_end(end)) return end;
    const std::size_t newline = text_.substr(at, end - at).find_last_of("\r\n");
    return newline != std::string_view::npos ? at + newline + 1 : whitespace(at, end);
  }

  PatternRules rules_;
  std::string_view text_;
  char32_t first_;
  int zone_;
};

}  // namespace

std::size_t piece_end(Pattern pattern, std::string_view text, std::size_t start) {
  return PieceMatcher(rules_of(pattern), text, start).piece(start);
}

bool is_cut(Pattern pattern, char32_t before, char32_t after) {
  const PatternRules rules = rules_of(pattern);
  const Class left = rules.class_of(before);
  const Class right = rules.class_of(after);
  const bool takes_newlines = rules.words != Words::after_space;
  if (rules.script == Script::han && unicode::is_han(before) && unicode::is_han(after)) return false;
  if (left == Class::number) return right != Class::number || rules.digits == 1;
  if (right == Class::number && rules.numbers_apart) return true;
  if (left == Class::whitespace) {
    // GPT-2 keeps "\n\n" whole at the end of a text but not before a word; o200k has the piece ";\n\n/".
    return takes_newlines && is_newline(before) && right != Class::whitespace && after != '/';
  }
  if (unicode::is_letter(left)) return !unicode::is_letter(right) && right != Class::mark && after != '\'';
  return right == Class::number || (right == Class::whitespace && !(takes_newlines && is_newline(after)));
}

}  // namespace tessera

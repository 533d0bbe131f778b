#include "tokenize/split/pattern.h"

#include <algorithm>
#include <utility>

#include "base/utf8.h"
#include "tokenize/unicode.h"

namespace tessera {
namespace {

using unicode::Class;

// tiktoken's spelling comes first, where it has one.
constexpr std::pair<Pattern, std::string_view> kSpellings[] = {
    {Pattern::gpt2, R"('(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s)"},
    {Pattern::gpt2, R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)"},
    {Pattern::cl100k, R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|)"
                      R"( ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s)"},
    {Pattern::llama3, R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|)"
                      R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"},
    {Pattern::qwen2, R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|)"
                     R"( ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"},
    {Pattern::o200k, R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
                     R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
                     R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
                     R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?|)"
                     R"(\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)"},
};

// Sets of classes, as bits.
constexpr unsigned bit(Class kind) { return 1U << static_cast<unsigned>(kind); }
constexpr unsigned kLetter = bit(Class::upper) | bit(Class::lower) | bit(Class::caseless);
constexpr unsigned kEitherCase = bit(Class::caseless) | bit(Class::mark);
constexpr unsigned kNumber = bit(Class::number);
constexpr unsigned kWhitespace = bit(Class::whitespace);
constexpr unsigned kSymbol = bit(Class::other) | bit(Class::mark);

constexpr bool is_newline(char32_t code) { return code == '\n' || code == '\r'; }

// Each method is one part of a regex: it takes a position, and returns the end of its match or that position.
struct Matcher {
  std::string_view text;

  char byte(std::size_t at) const { return at < text.size() ? text[at] : '\0'; }

  std::size_t one(unsigned classes, std::size_t at) const {
    if (at == text.size()) return at;
    const utf8::Char next = utf8::decode(text, at);
    return (bit(unicode::class_of(next.code)) & classes) != 0 ? at + next.size : at;
  }

  std::size_t run(unsigned classes, std::size_t at) const {
    for (std::size_t next = one(classes, at); next != at; next = one(classes, at)) at = next;
    return at;
  }

  // ` ?[classes]+`
  std::size_t spaced_run(unsigned classes, std::size_t at) const {
    const std::size_t first = at + (text[at] == ' ');
    const std::size_t end = run(classes, first);
    return end == first ? at : end;
  }

  std::size_t contraction(std::size_t at, bool any_case) const {
    if (byte(at) != '\'') return at;
    const int fold = any_case ? 0x20 : 0;
    const int first = byte(at + 1) | fold;
    const int second = byte(at + 2) | fold;
    if (first == 's' || first == 'd' || first == 'm' || first == 't') return at + 2;
    if ((first == 'l' && second == 'l') || ((first == 'v' || first == 'r') && second == 'e')) return at + 3;
    return any_case && text.substr(at + 1).starts_with("ſ") ? at + 3 : at;  // the long s folds to s
  }

  // `[^\r\n\p{L}\p{N}]?`
  std::size_t word_prefix(std::size_t at) const {
    return is_newline(text[at]) ? at : one(kSymbol | kWhitespace, at);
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
    if (end == text.size()) return end;
    const std::size_t last = end - utf8::decode_before(text, end).size;
    return last == at ? end : last;
  }

  std::size_t gpt2_piece(std::size_t at) const {
    if (const std::size_t end = contraction(at, false); end != at) return end;
    for (const unsigned classes : {kLetter, kNumber, kSymbol}) {
      if (const std::size_t end = spaced_run(classes, at); end != at) return end;
    }
    return whitespace(at, run(kWhitespace, at));
  }

  std::size_t cl100k_word(std::size_t at) const {
    if (const std::size_t end = contraction(at, true); end != at) return end;
    const std::size_t first = word_prefix(at);
    const std::size_t end = run(kLetter, first);
    return end == first ? at : end;
  }

  std::size_t o200k_word(std::size_t at) const {
    const std::size_t first = word_prefix(at);
    // A mark can be the prefix or the word, in that order.
    for (const std::size_t start : {first, at}) {
      if (const std::size_t end = word_ending_lower(start); end != start) return contraction(end, true);
    }
    const std::size_t end = run(bit(Class::upper), first);
    return end == first ? at : contraction(end, true);
  }

  // What follows the words in cl100k, o200k and their near copies.
  std::size_t non_word(Pattern pattern, std::size_t at) const {
    std::size_t end = one(kNumber, at);
    if (end != at) return pattern == Pattern::qwen2 ? end : one(kNumber, one(kNumber, end));

    end = spaced_run(kSymbol, at);
    if (end != at) {
      while (is_newline(byte(end)) || (pattern == Pattern::o200k && byte(end) == '/')) ++end;
      return end;
    }

    end = run(kWhitespace, at);
    if (pattern == Pattern::cl100k && end == text.size()) return end;
    const std::size_t newline = text.substr(at, end - at).find_last_of("\r\n");
    return newline != std::string_view::npos ? at + newline + 1 : whitespace(at, end);
  }
};

}  // namespace

std::string_view regex_of(Pattern pattern) {
  return std::ranges::find(kSpellings, pattern, &std::pair<Pattern, std::string_view>::first)->second;
}

std::optional<Pattern> recognize_pattern(std::string_view regex) {
  for (const auto& [pattern, spelling] : kSpellings) {
    if (spelling == regex) return pattern;
  }
  return std::nullopt;
}

std::size_t piece_end(Pattern pattern, std::string_view text, std::size_t start) {
  const Matcher match{text};
  if (pattern == Pattern::gpt2) return match.gpt2_piece(start);
  const std::size_t end = pattern == Pattern::o200k ? match.o200k_word(start) : match.cl100k_word(start);
  return end != start ? end : match.non_word(pattern, start);
}

bool is_cut(Pattern pattern, char32_t before, char32_t after) {
  const Class left = unicode::class_of(before);
  const Class right = unicode::class_of(after);
  if (left == Class::whitespace) {
    // GPT-2 keeps "\n\n" whole at the end of a text but not before a word; o200k has the piece ";\n\n/".
    return pattern != Pattern::gpt2 && is_newline(before) && right != Class::whitespace && after != '/';
  }
  if (left == Class::number) return right != Class::number;
  if (unicode::is_letter(left)) return !unicode::is_letter(right) && right != Class::mark && after != '\'';
  return right == Class::number ||
         (right == Class::whitespace && (pattern == Pattern::gpt2 || !is_newline(after)));
}

}  // namespace tessera

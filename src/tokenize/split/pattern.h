// The split patterns that need no regex engine: their rules, their scalar reference, and their safe cuts.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "tokenize/unicode.h"

namespace tessera {

enum class Pattern : std::uint8_t {
  gpt2,
  smollm,
  cl100k,
  llama3,
  qwen2,
  qwen35,
  o200k,  // Llama 4's too
  tekken,
  kimi,
  deepseek,
};
constexpr std::size_t kPatternCount = static_cast<std::size_t>(Pattern::deepseek) + 1;

// The few ways in which the patterns differ. The scalar and the vector splitter both read these.
struct PatternRules {
  enum class Words : std::uint8_t {
    after_space,  // letters, numbers and symbols each take in a space before them
    after_any,    // letters take in any one blank or symbol before them
    by_case,      // the same, and a capital after a small letter starts a word
    after_ascii,  // letters take in a blank or a control, and ASCII letters an ASCII symbol
  };
  enum class Script : std::uint8_t {
    none,
    han,  // a piece that starts with a Han character is the run of them
    cjk,  // an earlier pass has set runs of common ideographs and kana apart
  };

  Words words;
  int digits = 3;                      // the most in a piece, or 0 for any number
  bool numbers_apart = false;          // an earlier pass has set them apart, so the text ends before each
  bool contractions = true;            // 's, 'll and the like
  bool marks_in_words = false;         // otherwise combining marks are symbols
  bool symbols_take_slashes = false;   // among the newlines after them
  bool last_whitespace_whole = false;  // at the end of the text it does not break after a newline
  Script script = Script::none;
  bool after_digits_step = false;  // that earlier pass is Hugging Face's Digits

  unicode::Class class_of(char32_t code) const {
    return after_digits_step ? unicode::class_for_digits_step(code) : unicode::class_of(code);
  }

  // Whether the character is of the script that these rules treat specially.
  bool in_script(char32_t code) const {
    if (script == Script::han) return unicode::is_han(code);
    return script == Script::cjk &&
           ((code >= 0x4E00 && code <= 0x9FA5) || (code >= 0x3040 && code <= 0x30FF));
  }

  // Under Words::after_ascii, symbols are only \p{P} and \p{S}. No part of the pattern matches the rest.
  bool is_unmatched(char32_t code) const { return words == Words::after_ascii && unicode::is_control(code); }
};

constexpr PatternRules rules_of(Pattern pattern) {
  using enum PatternRules::Words;
  using enum PatternRules::Script;
  switch (pattern) {
    case Pattern::gpt2:
      return {.words = after_space, .digits = 0};
    case Pattern::smollm:
      return {.words = after_space, .digits = 1, .numbers_apart = true, .after_digits_step = true};
    case Pattern::cl100k:
      return {.words = after_any, .last_whitespace_whole = true};
    case Pattern::llama3:
      return {.words = after_any};
    case Pattern::qwen2:
      return {.words = after_any, .digits = 1};
    case Pattern::qwen35:
      return {.words = after_any, .digits = 1, .marks_in_words = true};
    case Pattern::o200k:
      return {.words = by_case, .marks_in_words = true, .symbols_take_slashes = true};
    case Pattern::tekken:
      return {.words = by_case,
              .digits = 1,
              .contractions = false,
              .marks_in_words = true,
              .symbols_take_slashes = true};
    case Pattern::kimi:
      return {.words = by_case, .marks_in_words = true, .script = han};
    case Pattern::deepseek:
      return {.words = after_ascii,
              .numbers_apart = true,
              .contractions = false,
              .marks_in_words = true,
              .script = cjk};
  }
  return {};
}

// The regexes that a pattern stands for. Where there are several, each splits the pieces of the one before.
std::span<const std::string_view> regexes_of(Pattern pattern);
constexpr std::size_t kMaxRegexesOfPattern = 3;

// The last of them, which for most patterns is the only one.
inline std::string_view regex_of(Pattern pattern) { return regexes_of(pattern).back(); }

// The way back, from any published spelling.
std::optional<Pattern> recognize_pattern(std::span<const std::string_view> regexes);

// The end of the piece that starts at text[start]. No pattern looks behind, so splitting can resume at any
// piece.
std::size_t piece_end(Pattern pattern, std::string_view text, std::size_t start);

// Whether a text can be cut between these two characters without changing a piece on either side.
bool is_cut(Pattern pattern, char32_t before, char32_t after);

}  // namespace tessera

// Split patterns with no fast path, through PCRE2.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tokenize/split/splitter.h"

namespace tessera {

// Whose regex engine a pattern was written for.
enum class Dialect : std::uint8_t { tiktoken, oniguruma };

// What becomes of the matches, and of the text between them. The names are Hugging Face's.
enum class Delimiters : std::uint8_t {
  isolated,
  removed,
  merged_with_previous,
  merged_with_next,
  contiguous
};

struct RegexSplit {
  std::string regex;
  Dialect dialect = Dialect::tiktoken;
  Delimiters delimiters = Delimiters::isolated;
  bool inverted = false;  // the text between matches is the delimiter
};

// Hugging Face's Digits.
inline RegexSplit digits_step(bool individual_digits) {
  return {std::string(unicode::kDigitsStepRegex) + (individual_digits ? "" : "+")};
}

// The splits that a pattern stands for, in order.
std::vector<RegexSplit> splits_of(Pattern pattern);

// Splitters for these splits, each of which divides the pieces of the one before. Where the vector splitter
// knows a regex, or several in a row, it does their work in one pass.
std::vector<std::unique_ptr<Splitter>> splitters_for(std::span<const RegexSplit> splits);

inline std::unique_ptr<Splitter> splitter_for(const RegexSplit& split) {
  return std::move(splitters_for({&split, 1}).front());
}

// Always uses PCRE2.
std::unique_ptr<Splitter> regex_splitter(const RegexSplit& split);

// A regex that means to PCRE2 what this one means in its dialect. What has no such translation is refused.
std::string to_pcre2(std::string_view regex, Dialect dialect);

}  // namespace tessera

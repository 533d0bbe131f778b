// Split patterns with no fast path, through PCRE2.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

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

// Uses the vector splitter where the regex is one that it knows.
std::unique_ptr<Splitter> splitter_for(const RegexSplit& split);

// Always uses PCRE2.
std::unique_ptr<Splitter> regex_splitter(const RegexSplit& split);

// The regex with \p{..}, \s, \d and \w written out as ranges from our own tables. PCRE2's are of another
// Unicode version, and its \s takes U+180E.
std::string expand_classes(std::string_view regex, Dialect dialect);

}  // namespace tessera

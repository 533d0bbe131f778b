// Sets of code points, and the ones that regexes have names for. All follow Unicode 16.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace tessera {

class CodeSet {
 public:
  static constexpr char32_t kLast = 0x10FFFF;

  struct Range {
    char32_t first, last;
  };

  CodeSet() = default;
  CodeSet(char32_t first, char32_t last) : ranges_{{first, last}} {}
  explicit CodeSet(char32_t code) : CodeSet(code, code) {}
  explicit CodeSet(std::vector<Range> ranges);

  // In order, and none touches the next.
  const std::vector<Range>& ranges() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }
  bool contains(char32_t code) const;

  CodeSet operator~() const;
  CodeSet operator|(const CodeSet& other) const;
  CodeSet operator&(const CodeSet& other) const { return ~(~*this | ~other); }

 private:
  std::vector<Range> ranges_;
};

// A general category by its short name ("L", "Lu"), a script ("Han", "Hani"), "Any" or "ASCII", in any case.
std::optional<CodeSet> unicode_class(std::string_view name);

CodeSet whitespace_class();

// Alphabetic characters, marks, digits and connectors.
CodeSet word_class();

// The set with the other cases of its members, by simple case folding.
CodeSet with_all_cases(const CodeSet& set);

}  // namespace tessera

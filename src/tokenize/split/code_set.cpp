#include "tokenize/split/code_set.h"

#include <utf8proc.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <sstream>
#include <string>

#include "base/embedded.h"
#include "tokenize/unicode.h"

TESSERA_EMBEDDED(scripts_text)

namespace tessera {
namespace {

template <class Wanted>
CodeSet codes_where(Wanted wanted) {
  static const auto runs = [] {
    std::vector<CodeSet::Range> equal;
    for (char32_t code = 0; code <= CodeSet::kLast; ++code) {
      if (code == 0 || unicode::properties(code) != unicode::properties(code - 1))
        equal.push_back({code, code});
      equal.back().last = code;
    }
    return equal;
  }();
  std::vector<CodeSet::Range> found;
  for (const CodeSet::Range run : runs) {
    if (wanted(unicode::properties(run.first))) found.push_back(run);
  }
  return CodeSet(std::move(found));
}

// Names match whatever their case, spaces, hyphens and underscores.
std::string loose_name(std::string_view name) {
  std::string loose;
  for (const unsigned char byte : name) {
    if (byte != ' ' && byte != '-' && byte != '_') loose += static_cast<char>(std::tolower(byte));
  }
  return loose;
}

// Each line has a script's two names, and the first and last code point of each of its ranges.
std::optional<CodeSet> script_class(const std::string& loose) {
  std::istringstream lines{std::string(scripts_text())};
  for (std::string line, name, alias; std::getline(lines, line);) {
    std::istringstream words(line);
    words >> name >> alias >> std::hex;
    if (loose_name(name) != loose && loose_name(alias) != loose) continue;
    std::vector<CodeSet::Range> ranges;
    for (unsigned first = 0, last = 0; words >> first >> last;) ranges.push_back({first, last});
    return CodeSet(std::move(ranges));
  }
  return std::nullopt;
}

// The same for all the cases of a letter.
char32_t case_folded(char32_t code) {
  // The Turkish i's fold to nothing else. The rest are newer than some versions of utf8proc.
  static const std::map<char32_t, char32_t> exceptions = {
      {0x130, 0x130},   {0x131, 0x131},   {0x19B, 0x19B},   {0xA7DC, 0x19B},
      {0x264, 0x264},   {0xA7CB, 0x264},  {0x1FD3, 0x390},  {0x1FE3, 0x3B0},
      {0x1C89, 0x1C8A}, {0xA7CC, 0xA7CD}, {0xA7DA, 0xA7DB}, {0xFB05, 0xFB06}};
  if (const auto found = exceptions.find(code); found != exceptions.end()) return found->second;
  if (code >= 0x10D50 && code <= 0x10D65) return code + 0x20;
  return utf8proc_tolower(utf8proc_toupper(static_cast<utf8proc_int32_t>(code)));
}

}  // namespace

CodeSet::CodeSet(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::first);
  for (const Range range : ranges) {
    if (ranges_.empty() || range.first > ranges_.back().last + 1) ranges_.push_back(range);
    ranges_.back().last = std::max(ranges_.back().last, range.last);
  }
}

bool CodeSet::contains(char32_t code) const {
  const auto found = std::ranges::lower_bound(ranges_, code, {}, &Range::last);
  return found != ranges_.end() && found->first <= code;
}

CodeSet CodeSet::operator~() const {
  CodeSet gaps;
  char32_t next = 0;
  for (const auto [first, last] : ranges_) {
    if (first != next) gaps.ranges_.push_back({next, first - 1});
    next = last + 1;
  }
  if (next <= kLast) gaps.ranges_.push_back({next, kLast});
  return gaps;
}

CodeSet CodeSet::operator|(const CodeSet& other) const {
  std::vector<Range> both = ranges_;
  both.insert(both.end(), other.ranges_.begin(), other.ranges_.end());
  return CodeSet(std::move(both));
}

std::optional<CodeSet> unicode_class(std::string_view name) {
  const std::string loose = loose_name(name);
  if (loose.empty()) return std::nullopt;
  if (loose == "any" || loose == "ascii") return CodeSet(0, loose == "any" ? CodeSet::kLast : 0x7F);
  const CodeSet category = codes_where(
      [&](unicode::Properties properties) { return loose_name(properties.category()).starts_with(loose); });
  return category.empty() ? script_class(loose) : category;
}

CodeSet whitespace_class() {
  return codes_where([](unicode::Properties found) { return found.kind == unicode::Class::whitespace; });
}

CodeSet word_class() {
  const CodeSet enclosed_letters(
      {{0x24B6, 0x24E9}, {0x1F130, 0x1F149}, {0x1F150, 0x1F169}, {0x1F170, 0x1F189}});
  return enclosed_letters | codes_where([](unicode::Properties found) {
           const std::string_view category = found.category();
           return found.kind <= unicode::Class::mark || category == "Nd" || category == "Nl" ||
                  category == "Pc";
         });
}

CodeSet with_all_cases(const CodeSet& set) {
  static const auto pairs = [] {
    constexpr char32_t kPastLastCased = 0x1F000;
    std::vector<std::pair<char32_t, char32_t>> unfolded;
    for (char32_t code = 0; code < kPastLastCased; ++code) {
      if (case_folded(code) != code) unfolded.emplace_back(code, case_folded(code));
    }
    return unfolded;
  }();
  std::vector<CodeSet::Range> folded, unfolded;
  for (const auto& [code, fold] : pairs) {
    if (set.contains(code)) folded.push_back({fold, fold});
  }
  const CodeSet with_folds = set | CodeSet(std::move(folded));
  for (const auto& [code, fold] : pairs) {
    if (with_folds.contains(fold)) unfolded.push_back({code, code});
  }
  return with_folds | CodeSet(std::move(unfolded));
}

}  // namespace tessera

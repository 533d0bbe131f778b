// The regexes of the patterns in pattern.h, as their makers publish them.
#include <algorithm>
#include <string>
#include <vector>

#include "tokenize/split/pattern.h"

namespace tessera {
namespace {

struct Spelling {
  Pattern pattern;
  std::vector<std::string_view> regexes;
};

const std::vector<Spelling>& spellings() {
  static const std::string contractions = R"((?i:'s|'t|'re|'ve|'m|'ll|'d))";
  static const std::string prefix = R"([^\r\n\p{L}\p{N}]?)";
  static const std::string whitespace = R"(|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const auto by_case = [](const std::string& except, const std::string& ending) {
    const std::string upper = R"([\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M})" + except + "]";
    const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M})" + except + "]";
    return prefix + upper + "*" + lower + "+" + ending + "|" + prefix + upper + "+" + lower + "*" + ending;
  };
  static const std::string
      llama3 = contractions + "|" + prefix + R"(\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*)" + whitespace,
      qwen2 = contractions + "|" + prefix + R"(\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*)" + whitespace,
      qwen35 =
          contractions + "|" + prefix + R"([\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*)" + whitespace,
      o200k = by_case("", contractions + "?") + R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*)" + whitespace,
      tekken = by_case("", "") + R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*)" + whitespace,
      kimi = R"([\p{Han}]+|)" + by_case(R"(&&[^\p{Han}])", contractions + "?") +
             R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*)" + whitespace,
      deepseek = R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+|)"
                 R"( ?[\p{P}\p{S}]+[\r\n]*)" +
                 whitespace;
  constexpr std::string_view kGpt2 =
      R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
  constexpr std::string_view kR50k =
      R"('(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s)";
  constexpr std::string_view kCl100k = R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|)"
                                       R"( ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s)";
  static const std::vector<Spelling> all = {
      {Pattern::gpt2, {kGpt2}},
      {Pattern::gpt2, {kR50k}},
      {Pattern::smollm, {unicode::kDigitsStepRegex, kGpt2}},
      {Pattern::cl100k, {kCl100k}},
      {Pattern::llama3, {llama3}},
      {Pattern::qwen2, {qwen2}},
      {Pattern::qwen35, {qwen35}},
      {Pattern::o200k, {o200k}},
      {Pattern::tekken, {tekken}},
      {Pattern::kimi, {kimi}},
      {Pattern::deepseek, {R"(\p{N}{1,3})", "[\u4E00-\u9FA5\u3040-\u309F\u30A0-\u30FF]+", deepseek}},
  };
  return all;
}

// Files have line breaks both as they are and as escapes.
std::string with_newlines_escaped(std::string_view regex) {
  std::string spelled;
  for (const char byte : regex) spelled += byte == '\n' ? "\\n" : byte == '\r' ? "\\r" : std::string(1, byte);
  return spelled;
}

}  // namespace

std::span<const std::string_view> regexes_of(Pattern pattern) {
  return std::ranges::find(spellings(), pattern, &Spelling::pattern)->regexes;
}

std::optional<Pattern> recognize_pattern(std::span<const std::string_view> regexes) {
  for (const Spelling& known : spellings()) {
    if (std::ranges::equal(regexes, known.regexes, {}, with_newlines_escaped)) return known.pattern;
  }
  return std::nullopt;
}

}  // namespace tessera

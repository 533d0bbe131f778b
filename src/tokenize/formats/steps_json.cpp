#include "tokenize/formats/steps_json.h"

#include <algorithm>
#include <cctype>

#include "tokenize/formats/base64.h"
#include "tokenize/normalize/normalizer.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxSteps = 32;

std::string type_of(const Json& part) { return part.at("type").get<std::string>(); }

std::string regex_of_literal(std::string_view literal) {
  std::string regex;
  for (const unsigned char byte : literal) {
    regex += byte < 0x80 && std::isalnum(byte) == 0 ? fmt::format("\\x{:02x}", byte)
                                                    : std::string(1, static_cast<char>(byte));
  }
  return regex;
}

RegexSplit read_split(const Json& step) {
  constexpr std::string_view kBehaviors[] = {"Isolated", "Removed", "MergedWithPrevious", "MergedWithNext",
                                             "Contiguous"};
  const auto behavior = step.at("behavior").get<std::string>();
  const auto* found = std::ranges::find(kBehaviors, behavior);
  if (found == std::end(kBehaviors)) refuse_part("Split behavior", behavior);
  const Json& pattern = step.at("pattern");
  return {pattern.contains("Regex") ? pattern.at("Regex").get<std::string>()
                                    : regex_of_literal(pattern.at("String").get<std::string>()),
          Dialect::oniguruma, static_cast<Delimiters>(found - kBehaviors), flag(step, "invert")};
}

step::Normalizer read_replace(const Json& step) {
  const Json& pattern = step.at("pattern");
  auto content = step.at("content").get<std::string>();
  if (field(pattern, "Regex") == Json(" {2,}")) return step::ReplaceSpaceRuns{std::move(content)};
  const std::string literal = pattern.value("String", "");
  if (literal.empty()) refuse_part("normalizer", "Replace of " + pattern.dump());
  return step::Replace{literal, std::move(content)};
}

step::Precompiled read_precompiled(const Json& step) {
  const Json& base64 = field(step, "precompiled_charsmap");
  step::Precompiled precompiled;
  if (!base64.is_null() && !decode_base64(base64.get_ref<const std::string&>(), precompiled.charsmap))
    fail("the precompiled charsmap is not base64; check the file");
  return precompiled;
}

step::Normalizer read_one_normalizer(const Json& step) {
  const std::string type = type_of(step);
  if (type == "NFC") return step::NormalForm::nfc;
  if (type == "NFKC") return step::NormalForm::nfkc;
  if (type == "NFD") return step::NormalForm::nfd;
  if (type == "NFKD") return step::NormalForm::nfkd;
  if (type == "Lowercase") return step::Lowercase{};
  if (type == "StripAccents") return step::StripAccents{};
  if (type == "Prepend") return step::Prepend{step.at("prepend").get<std::string>()};
  if (type == "Replace") return read_replace(step);
  if (type == "Strip") return step::Strip{flag(step, "strip_left"), flag(step, "strip_right")};
  if (type == "Precompiled") return read_precompiled(step);
  if (type != "BertNormalizer") refuse_part("normalizer", type);
  const bool lowercase = flag(step, "lowercase", true);
  return step::BertNormalizer{flag(step, "clean_text", true), flag(step, "handle_chinese_chars", true),
                              flag(step, "strip_accents", lowercase), lowercase};
}

// Older files have `add_prefix_space` in place of the scheme.
step::Metaspace read_metaspace(const Json& step) {
  const auto mark = step.at("replacement").get<std::string>();
  if (mark != kSpaceMark) refuse_part("Metaspace replacement", mark);
  constexpr std::string_view kSchemes[] = {"always", "first", "never"};
  const std::string scheme =
      flag(step, "add_prefix_space", true) ? step.value("prepend_scheme", "always") : "never";
  const auto* found = std::ranges::find(kSchemes, scheme);
  if (found == std::end(kSchemes)) refuse_part("prepend_scheme", scheme);
  return {static_cast<step::Metaspace::Prefix>(found - kSchemes), flag(step, "split", true)};
}

}  // namespace

void refuse_part(std::string_view part, std::string_view name) {
  fail("the {} {} is not supported; see the manual's page on tokenizers for those that are", part, name);
}

std::vector<const Json*> steps_of(const Json& part, const char* list) {
  std::vector<const Json*> steps{&part};
  for (std::size_t i = 0, opened = 0; i < steps.size();) {
    const Json& step = *steps[i];
    if (!step.is_null() && type_of(step) != "Sequence") {
      ++i;
      continue;
    }
    auto place = steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(i));
    for (const Json& inner : field(step, list)) place = steps.insert(place, &inner) + 1;
    if (++opened + steps.size() > kMaxSteps)
      fail("over {} {} in a Sequence; check the file", kMaxSteps, list);
  }
  return steps;
}

std::vector<step::Normalizer> read_normalizer(const Json& part) {
  std::vector<step::Normalizer> steps;
  for (const Json* step : steps_of(part, "normalizers")) steps.push_back(read_one_normalizer(*step));
  return steps;
}

std::vector<step::PreTokenizer> read_pre_tokenizer(const Json& part) {
  std::vector<step::PreTokenizer> steps;
  std::string previous;
  for (const Json* step : steps_of(part, "pretokenizers")) {
    const std::string type = type_of(*step);
    // A later step would see the spelling that these two give, not the text.
    if (previous == "ByteLevel" || previous == "Metaspace")
      refuse_part("pre-tokenizer", fmt::format("{} after {}", type, previous));
    if (type == "Split") {
      steps.emplace_back(read_split(*step));
    } else if (type == "Digits") {
      steps.emplace_back(digits_step(flag(*step, "individual_digits")));
    } else if (type == "ByteLevel") {
      if (flag(*step, "add_prefix_space", true)) steps.emplace_back(step::PrefixSpace{});
      if (flag(*step, "use_regex", true)) steps.emplace_back(step::split_by(Pattern::gpt2));
    } else if (type == "Metaspace") {
      steps.emplace_back(read_metaspace(*step));
    } else if (type == "WhitespaceSplit") {
      steps.emplace_back(step::WhitespaceSplit{});
    } else if (type == "BertPreTokenizer") {
      steps.emplace_back(step::BertPreTokenizer{});
    } else {
      refuse_part("pre-tokenizer", type);
    }
    previous = type;
  }
  return steps;
}

bool ends_with_byte_level(const Json& pre_tokenizer) {
  const std::vector<const Json*> steps = steps_of(pre_tokenizer, "pretokenizers");
  return !steps.empty() && type_of(*steps.back()) == "ByteLevel";
}

DecoderSpec read_decoder(const Json& part) {
  using enum DecoderSpec::Kind;
  if (part.is_null()) return {};
  const std::vector<const Json*> steps = steps_of(part, "decoders");
  std::size_t next = 0;
  const auto take = [&](std::string_view type, const Json& settings = Json::object()) {
    if (next == steps.size() || type_of(*steps[next]) != type) return false;
    for (const auto& [name, value] : settings.items()) {
      if (field(*steps[next], name) != value) return false;
    }
    ++next;
    return true;
  };

  DecoderSpec decoder;
  if (take("WordPiece")) {
    decoder = {.kind = wordpiece,
               .continuation_prefix = steps[0]->value("prefix", "##"),
               .cleanup = flag(*steps[0], "cleanup", true)};
  } else if (take("Metaspace")) {
    decoder = {metaspace, read_metaspace(*steps[0]).prefix != step::Metaspace::Prefix::never};
  } else if (take("Replace", {{"pattern", {{"String", kSpaceMark}}}, {"content", " "}})) {
    decoder = {.kind = fused, .byte_fallback = take("ByteFallback")};
    decoder.strips_first_space = take("Fuse") && take("Strip", {{"content", " "}, {"start", 1}, {"stop", 0}});
  }
  if (steps.empty() || next != steps.size())
    refuse_part("decoder", steps.empty() ? "Sequence" : steps[next]->dump());
  return decoder;
}

}  // namespace tessera

#include "keywords.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <vector>

#include "base/setting.h"
#include "commands/commands.h"

namespace tessera::app {
namespace {

struct Spelling {
  std::string keyword;
  std::vector<std::string> choices;
};

// By flag, over all commands.
const std::map<std::string, Spelling, std::less<>>& spellings() {
  static const auto all = [] {
    std::map<std::string, Spelling, std::less<>> made = {{"-o", {"output"}}, {"-t", {"tokenizer"}}};
    GeneralOptions general;
    for (const Command& command : all_commands(general)) {
      for (const Option& option : command.options) {
        Spelling& spelling = made[option.long_name()];
        spelling.keyword = keyword_of(option) + (option.flag != nullptr ? "=True" : "");
        spelling.choices.insert(spelling.choices.end(), option.choices.begin(), option.choices.end());
      }
    }
    return made;
  }();
  return all;
}

std::string_view first_word(std::string_view text) {
  return text.substr(0, text.find_first_not_of("-abcdefghijklmnopqrstuvwxyz0123456789"));
}

std::string as_keyword(const std::string& name, std::string_view value) {
  std::string flag = "--" + name;
  std::ranges::replace(flag, '_', '-');
  const auto known = spellings().find(flag);
  if (value.empty()) return known == spellings().end() ? name : known->second.keyword;
  if (name == "special") return "special={TEXT: ID}";
  const bool is_word = value[0] >= 'a' && value[0] <= 'z';
  return is_word ? fmt::format("{}=\"{}\"", name, value) : fmt::format("{}={}", name, value);
}

}  // namespace

std::string keyword_of(const Option& option) {
  // grep also has the tokenizer's --pattern.
  if (option.names == "PATTERN") return "query";
  std::string keyword = option.long_name().substr(option.is_positional() ? 0 : 2);
  for (char& letter : keyword)
    letter = letter == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (option.is_positional() && option.takes_many()) keyword += keyword.ends_with("ch") ? "es" : "s";
  return keyword;
}

std::string with_keywords(std::string_view text) {
  if (text.ends_with(" --help")) text = text.substr(0, text.rfind("; see tessera "));
  std::string spelled;
  while (!text.empty()) {
    const bool starts_flag =
        text[0] == '-' && (spelled.empty() || spelled.back() == ' ' || spelled.back() == '(');
    const auto known = starts_flag ? spellings().find(first_word(text)) : spellings().end();
    if (known == spellings().end()) {
      spelled += text[0];
      text.remove_prefix(1);
      continue;
    }
    spelled += known->second.keyword;
    text.remove_prefix(known->first.size());
    const std::string_view value = text.starts_with(' ') ? first_word(text.substr(1)) : "";
    if (std::ranges::count(known->second.choices, value) == 0) continue;
    spelled += fmt::format("=\"{}\"", value);
    text.remove_prefix(1 + value.size());
  }
  return with_settings_spelled(spelled, as_keyword);
}

}  // namespace tessera::app

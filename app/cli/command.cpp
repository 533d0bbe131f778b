#include "command.h"

namespace tessera::app {

Option& Command::add(std::string_view names, std::string_view value_name, Option::Target target,
                     std::string_view help) {
  return options.emplace_back(
      Option{std::string(names), std::string(value_name), std::string(help), group_, std::move(target)});
}

bool is_positional(const Option& option) { return !option.names.starts_with('-'); }

std::string short_name(const Option& option) {
  const std::size_t comma = option.names.find(',');
  return comma == std::string::npos ? "" : option.names.substr(0, comma);
}

std::string long_name(const Option& option) { return option.names.substr(option.names.find(',') + 1); }

std::string value_name(const Option& option) {
  std::string name = option.value_name;
  for (const std::string& word : option.choices) name += (name.empty() ? "" : "|") + word;
  return name;
}

}  // namespace tessera::app

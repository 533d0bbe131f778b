#include "command.h"

namespace tessera::app {

Option& Command::add(std::string_view names, std::string_view value_name, Option::Target target,
                     std::string_view help) {
  return options.emplace_back(
      Option{std::string(names), std::string(value_name), std::string(help), group_, std::move(target)});
}

}  // namespace tessera::app

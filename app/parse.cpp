#include "parse.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>
#include <type_traits>

#include "base/error.h"
#include "base/input_file.h"
#include "base/output_file.h"
#include "base/utf8.h"
#include "help.h"

namespace tessera::app {
namespace {

// CLI11's own conversion reads 010 as octal and lets -1 wrap around.
template <class Number>
Number to_number(const Option& option, const std::string& text) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, problem] = std::from_chars(text.data(), end, value);
  const auto real = static_cast<double>(value);
  if (problem != std::errc() || stop != end || !std::isfinite(real)) {
    const char* kind = std::is_floating_point_v<Number> ? "a finite number"
                       : std::is_signed_v<Number>       ? "a whole number"
                                                        : "a whole number from 0";
    fail_usage("{}: \"{}\" is not {}", long_name(option), text, kind);
  }
  if (option.bounds && (real < option.bounds->first || real > option.bounds->second)) {
    fail_usage("{}: {} is out of range; give {} to {}", long_name(option), text, option.bounds->first,
               option.bounds->second);
  }
  return value;
}

struct Assign {
  const Option& option;
  const std::string& text;

  void operator()(bool*) const {}
  void operator()(std::string* target) const { *target = text; }
  void operator()(std::vector<std::string>* target) const { target->push_back(text); }
  void operator()(const std::function<void(const std::string&)>& parse) const { parse(text); }
  template <class Number>
  void operator()(Number* target) const {
    *target = to_number<Number>(option, text);
  }
  template <class T>
  void operator()(std::optional<T>* target) const {
    (*this)(&target->emplace());
  }
};

void assign(const Option& option, const std::string& text) {
  if (!option.choices.empty() && std::count(option.choices.begin(), option.choices.end(), text) == 0) {
    fail_usage("{}: \"{}\" is not known; give {}", long_name(option), text, value_name(option));
  }
  std::visit(Assign{option, text}, option.target);
}

CLI::Option* declare(CLI::App& parser, const Option& option) {
  if (bool* const* flag = std::get_if<bool*>(&option.target)) return parser.add_flag(option.names, **flag);
  CLI::Option* declared = parser.add_option(option.names, [&option](const CLI::results_t& values) {
    for (const std::string& value : values) assign(option, value);
    return true;
  });
  if (!std::holds_alternative<std::vector<std::string>*>(option.target)) return declared->take_last();
  return declared->expected(1, -1)->allow_extra_args(is_positional(option))->take_all();
}

// Gives the options of the file's [command] table to those that the command line left alone.
void apply_config(CLI::App& parser, const Command& command, const std::string& path) {
  const MappedFile file(path);
  std::istringstream text{std::string(utf8::without_byte_order_mark(file.bytes()))};
  for (const CLI::ConfigItem& item : CLI::ConfigTOML().from_config(text)) {
    if (item.name == "++" || item.name == "--") continue;  // CLI11's marks for a table's start and end
    if (item.parents.empty()) {
      fail_usage("{}: \"{}\" is in no table; put it under [{}]", path, item.name, command.name);
    }
    if (item.parents.front() != command.name) continue;
    std::string name = "--" + item.name;
    std::replace(name.begin(), name.end(), '_', '-');
    CLI::Option* option = parser.get_option_no_throw(name);
    if (option == nullptr) fail_usage("{}: {}", path, unknown_option(command, name));
    if (option->count() != 0) continue;
    option->add_result(item.inputs);
    with_place(path, [&] { option->run_callback(); });
  }
}

// Returns false where --help was asked for.
bool parse_options(Command& command, std::span<char*> arguments) {
  std::string config;
  command.option("--config", "FILE", config,
                 "Read options from this TOML file's [" + command.name + "] table");
  CLI::App parser;
  std::vector<CLI::Option*> declared;
  for (const Option& option : command.options) declared.push_back(declare(parser, option));
  try {
    parser.parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
    if (!config.empty()) apply_config(parser, command, config);
  } catch (const CLI::CallForHelp&) {
    return false;
  } catch (const CLI::ExtrasError&) {
    fail_usage("{}", unknown_option(command, parser.remaining().front()));
  } catch (const CLI::Error& error) {
    fail_usage("{}; see tessera {} --help", error.what(), command.name);
  }
  for (std::size_t i = 0; i < declared.size(); ++i) {
    if (command.options[i].is_required && declared[i]->count() == 0) {
      fail_usage("{} is missing; see tessera {} --help", long_name(command.options[i]), command.name);
    }
  }
  return true;
}

Command* print(const std::string& text) {
  OutputFile("-").write(text);
  return nullptr;
}

}  // namespace

Command* parse_command_line(std::vector<Command>& commands, std::span<char*> arguments) {
  if (arguments.empty()) fail_usage("no command given; see tessera --help");
  const std::string_view first = arguments.front();
  if (first == "--version" || first == "-V") return print(version_text());
  if (first == "--help" || first == "-h" || first == "help") return print(overview(commands));
  for (Command& command : commands) {
    if (command.name != first) continue;
    return parse_options(command, arguments.subspan(1)) ? &command : print(help_text(command));
  }
  fail_usage("{}", unknown_command(commands, first));
}

}  // namespace tessera::app

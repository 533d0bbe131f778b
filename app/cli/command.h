// How a command describes itself. One definition of an option feeds parsing, --config, --help, the manual and
// the completions. CLI11 stays behind this header, which keeps each command's file quick to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "commands/context.h"

namespace tessera::app {

struct Option {
  using Target =
      std::variant<bool*, std::string*, std::optional<std::string>*, std::vector<std::string>*,
                   std::uint64_t*, std::optional<std::uint64_t>*, std::int64_t*, std::optional<std::int64_t>*,
                   double*, std::optional<double>*, std::function<void(const std::string&)>>;

  std::string names;  // "-o,--output", or "FILE" for a positional argument
  std::string value_name;
  std::string help;
  std::string group;
  Target target;
  std::vector<std::string> choices;
  std::optional<std::pair<double, double>> bounds;
  bool is_required = false;
  bool is_hidden = false;
  bool takes_empty = false;
  std::string_view question;

  // Options that answer one question exclude each other, so one on the command line replaces any in --config.
  Option& answers(std::string_view shared_question) {
    question = shared_question;
    return *this;
  }
  Option& may_be_empty() {
    takes_empty = true;
    return *this;
  }

  // Both ends are allowed.
  Option& between(double least, double most) {
    bounds = {least, most};
    return *this;
  }
  Option& required() {
    is_required = true;
    return *this;
  }
  Option& hidden() {
    is_hidden = true;
    return *this;
  }
};

bool is_positional(const Option& option);
std::string short_name(const Option& option);  // "-o", or empty
std::string long_name(const Option& option);   // "--output"
std::string value_name(const Option& option);  // "PATH" or "u16|u32"; empty for a flag

class Command {
 public:
  Command(std::string command_name, std::string command_summary)
      : name(std::move(command_name)), summary(std::move(command_summary)) {}

  // Storage for the options' values, which lives as long as the command.
  template <class Values>
  Values& keep() {
    auto values = std::make_shared<Values>();
    kept_.push_back(values);
    return *values;
  }

  // The heading in --help of the options that follow.
  void group(std::string_view heading) { group_ = heading; }

  Option& flag(std::string_view names, bool& target, std::string_view help) {
    return add(names, "", &target, help);
  }

  template <class T>
  Option& option(std::string_view names, std::string_view value_name, T& target, std::string_view help) {
    return add(names, value_name, &target, help);
  }

  // For values with a syntax of their own. `parse` reports a bad one with fail_usage().
  Option& parsed(std::string_view names, std::string_view value_name,
                 std::function<void(const std::string&)> parse, std::string_view help) {
    return add(names, value_name, std::move(parse), help);
  }

  // One of some words, as in choice<Dtype>("--dtype", dtype, {{"u16", Dtype::u16}, {"u32", Dtype::u32}},
  // "...").
  template <class Value, class T>
  Option& choice(std::string_view names, T& target, const std::vector<std::pair<std::string, Value>>& words,
                 std::string_view help) {
    const auto assign = [&target, words](const std::string& given) {
      for (const auto& [word, value] : words) {
        if (word == given) target = value;
      }
    };
    Option& added = add(names, "", assign, help);
    for (const auto& entry : words) added.choices.push_back(entry.first);
    return added;
  }

  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::vector<std::string> examples;  // whole command lines, for the end of --help
  std::function<void(const CommandContext&)> run;
  bool runs_on_every_rank = false;  // of tessera-mpi; else on the first alone

 private:
  Option& add(std::string_view names, std::string_view value_name, Option::Target target,
              std::string_view help);

  std::string group_ = "Options";
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace tessera::app

// A command is a table of options and a `run`. One definition of an option feeds parsing, --config, --help,
// the manual and the completions. The table knows no parser: a front end assigns the values and calls `run`.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/parse_number.h"
#include "commands/context.h"
#include "shards/packing.h"

namespace tessera {

struct Option {
  using Assign = std::function<void(const std::string&)>;
  enum class Number : std::uint8_t { none, whole, real };

  std::string names;       // "-o,--output", or "FILE" for a positional argument
  std::string value_name;  // "PATH" or "u16|u32"; empty for a flag
  std::string help;
  std::string group;
  Assign assign;
  std::function<std::string()> packed_value;  // for a fingerprint
  bool* flag = nullptr;
  std::vector<std::string> choices;
  std::optional<std::pair<double, double>> bounds;
  std::string_view question;
  Number number = Number::none;
  bool is_string = false;
  bool is_repeatable = false;
  bool is_single = false;
  bool is_required = false;
  bool is_hidden = false;
  bool takes_empty = false;

  bool is_positional() const { return !names.starts_with('-'); }
  bool takes_many() const { return is_repeatable || (is_positional() && !is_string); }
  bool takes_path() const {
    return is_string && value_name != "STRING" && value_name != "REGEX" && value_name != "NAME" &&
           value_name != "FIELD";
  }
  std::string short_name() const { return names == long_name() ? "" : names.substr(0, names.find(',')); }
  std::string long_name() const { return names.substr(names.find(',') + 1); }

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
  // The last of several values usually wins. Whoever repeats this option means them all, so that is an error.
  Option& single() {
    is_single = true;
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

// Numbers are not left to CLI11, which reads 010 as octal and lets -1 wrap around.
template <class T>
void read_value(const std::string& text, T& target) {
  if constexpr (std::is_arithmetic_v<T>) {
    const std::optional<T> value = parse_number<T>(text);
    const char* whole = std::is_signed_v<T> ? "a whole number" : "a whole number from 0";
    if (!value || !std::isfinite(*value))
      fail("\"{}\" is not {}", text, std::is_integral_v<T> ? whole : "a finite number");
    target = *value;
  } else if constexpr (std::is_same_v<T, std::string>) {
    target = text;
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    target.push_back(text);
  } else {
    read_value(text, target.emplace());
  }
}

template <class T>
constexpr Option::Number number_in(const T& /*target*/) {
  using enum Option::Number;
  return std::is_integral_v<T> ? whole : std::is_floating_point_v<T> ? real : none;
}
template <class T>
constexpr Option::Number number_in(const std::optional<T>& /*target*/) {
  return number_in(T());
}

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

  // For values with a syntax of their own. An Error from `parse` is blamed on the option.
  Option& parsed(std::string_view names, std::string_view value_name, Option::Assign parse,
                 std::string_view help) {
    auto& given = keep<std::vector<std::string>>();
    const auto assign = [&given, parse = std::move(parse)](const std::string& text) {
      parse(given.emplace_back(text));
    };
    return add(names, value_name, assign, given, help);
  }

  Option& operator[](std::string_view long_name) {
    return *std::ranges::find(options, long_name, &Option::long_name);
  }

  Option& flag(std::string_view names, bool& target, std::string_view help) {
    Option& added = add(names, "", nullptr, target, help);
    added.flag = &target;
    return added;
  }

  // The target is a number, a string, an optional one of those, or a vector of strings that may be repeated.
  template <class T>
  Option& option(std::string_view names, std::string_view value_name, T& target, std::string_view help) {
    Option& added = add(
        names, value_name, [&target](const std::string& text) { read_value(text, target); }, target, help);
    added.number = number_in(target);
    added.is_string = std::is_same_v<T, std::string>;
    added.is_repeatable = std::is_same_v<T, std::vector<std::string>>;
    return added;
  }

  // For example, choice<Dtype>("--dtype", dtype, {{"u16", Dtype::u16}, {"u32", Dtype::u32}}, "...").
  template <class Value, class T>
  Option& choice(std::string_view names, T& target, const std::vector<std::pair<std::string, Value>>& words,
                 std::string_view help) {
    const auto assign = [&target, words](const std::string& given) {
      for (const auto& [word, value] : words) {
        if (word == given) target = value;
      }
    };
    Option& added = add(names, "", assign, target, help);
    for (const auto& entry : words) {
      added.value_name += (added.choices.empty() ? "" : "|") + entry.first;
      added.choices.push_back(entry.first);
    }
    return added;
  }

  std::string name;
  std::string summary;
  std::vector<Option> options;
  std::vector<std::string> examples;  // whole command lines, for the end of --help
  std::function<Summary(const CommandContext&)> run;
  bool runs_on_every_rank = false;  // otherwise tessera-mpi runs it on rank 0 alone

  // Set for a command that exits as grep does: with 1 if this holds after the run, and with 2 on any error.
  std::function<bool()> found_nothing;

 private:
  template <class T>
  Option& add(std::string_view names, std::string_view value_name, Option::Assign assign, const T& value,
              std::string_view help) {
    return options.emplace_back(Option{std::string(names), std::string(value_name), std::string(help), group_,
                                       std::move(assign), [&value] { return shards::pack(value); }});
  }

  std::string group_ = "Options";
  std::vector<std::shared_ptr<void>> kept_;
};

}  // namespace tessera

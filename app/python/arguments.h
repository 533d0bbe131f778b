// Python's values as the engines take them. A wrong one is an Error that names the argument.
#pragma once

#include <optional>
#include <string_view>

#include "calls.h"
#include "commands/commands.h"
#include "linalg/precision.h"

namespace tessera::python {

// The UTF-8 of a str, which lasts as long as the str does. `index` is its place in the argument.
std::string_view utf8_of(nb::handle text, std::string_view argument, std::optional<std::size_t> index = {});

// The caller's tuple keeps the strings alive, whatever other threads do to the list that it was made from.
std::vector<std::string_view> utf8_of_each(const nb::tuple& texts, std::string_view argument);

std::vector<std::string> strings_of(const nb::list& bytes);

// Fills in a table of options, from the words that tessera/_options.py makes of keywords.
GeneralOptions parse_words(Command command, const nb::list& words);

// The keywords of `score` and its like, whose arrays no command line can hold. None and absent ones are not
// given.
class Keywords {
 public:
  explicit Keywords(nb::dict values) : values_(std::move(values)) {}

  nb::object get(const char* name) const { return values_.get(name, nb::none()); }

  bool flag(const char* name) const;
  std::optional<std::int64_t> whole(const char* name, std::int64_t least,
                                    std::int64_t most = INT64_MAX) const;
  std::optional<double> real(const char* name) const;

  std::size_t threads() const;  // 0 for all cores
  Precision precision() const;

 private:
  [[noreturn]] void refuse(const char* name, std::string_view wanted) const;

  nb::dict values_;
};

}  // namespace tessera::python

// Named figures, and their two printed forms.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/json_writer.h"
#include "views/display.h"

namespace tessera::views {

struct SummaryField {
  std::string_view name;
  std::variant<std::uint64_t, double, bool, std::vector<double>, std::string, std::vector<std::string>>
      value;  // NaN is printed as null
};
using SummaryFields = std::vector<SummaryField>;

JsonObject json_of(const SummaryFields& fields);

// One object on one line, with its newline. An infinite value is the string "inf".
std::string summary_json(const SummaryFields& fields);

// The same, formatted for people.
std::vector<Figure> figures_of(const SummaryFields& fields);

}  // namespace tessera::views

// Named figures, and their two printed forms.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tessera::views {

struct SummaryField {
  std::string_view name;
  std::variant<std::uint64_t, double, bool, std::vector<double>> value;  // NaN is printed as null
};
using SummaryFields = std::vector<SummaryField>;

// One object on one line, with its newline. An infinite value is the string "inf".
std::string summary_json(const SummaryFields& fields);

// The value alone, for people.
std::string value_text(const SummaryField& field);

// A line for each field, for people.
std::string summary_text(const SummaryFields& fields);

}  // namespace tessera::views

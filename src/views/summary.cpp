#include "views/summary.h"

#include <fmt/core.h>

#include <cmath>

#include "base/escape.h"
#include "base/json_writer.h"

namespace tessera::views {
namespace {

template <class Value>
std::string for_people(const Value& value) {
  return fmt::format("{}", value);
}

std::string for_people(const std::string& text) { return escaped(text); }

std::string for_people(double value) {
  if (std::isnan(value)) return "-";
  return std::abs(value) < 1e12 ? fmt::format("{:.6f}", value) : fmt::format("{:.6e}", value);
}

template <class Value>
std::string for_people(const std::vector<Value>& values) {
  std::string list = "[";
  for (const Value& value : values) list.append(list.size() > 1 ? "," : "").append(for_people(value));
  return list + "]";
}

}  // namespace

JsonObject json_of(const SummaryFields& fields) {
  JsonObject object;
  for (const SummaryField& field : fields)
    std::visit([&](const auto& value) { object.add(field.name, value); }, field.value);
  return object;
}

std::string summary_json(const SummaryFields& fields) { return json_of(fields).line(); }

std::vector<Figure> figures_of(const SummaryFields& fields) {
  std::vector<Figure> figures;
  for (const SummaryField& field : fields)
    figures.push_back({std::string(field.name),
                       std::visit([](const auto& value) { return for_people(value); }, field.value)});
  return figures;
}

}  // namespace tessera::views

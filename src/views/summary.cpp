#include "views/summary.h"

#include <fmt/core.h>

#include <cmath>

namespace tessera::views {
namespace {

enum class Reader : bool { program, person };

std::string format_real(double value, Reader reader) {
  if (reader == Reader::person) {
    if (std::isnan(value)) return "-";
    return std::abs(value) < 1e12 ? fmt::format("{:.6f}", value) : fmt::format("{:.6e}", value);
  }
  if (std::isnan(value)) return "null";
  if (std::isinf(value)) return value > 0 ? "\"inf\"" : "\"-inf\"";
  // With a point, typed readers take every line's field as a real number.
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string format_value(const SummaryField& field, Reader reader) {
  if (const auto* count = std::get_if<std::uint64_t>(&field.value)) return std::to_string(*count);
  if (const auto* real = std::get_if<double>(&field.value)) return format_real(*real, reader);
  if (const auto* flag = std::get_if<bool>(&field.value)) return *flag ? "true" : "false";
  std::string list = "[";
  for (const double real : std::get<std::vector<double>>(field.value)) {
    list.append(list.size() > 1 ? "," : "").append(format_real(real, reader));
  }
  return list + "]";
}

}  // namespace

std::string summary_json(const SummaryFields& fields) {
  std::string text = "{";
  for (const SummaryField& field : fields) {
    text += fmt::format("{}\"{}\":{}", text.size() > 1 ? "," : "", field.name,
                        format_value(field, Reader::program));
  }
  return text + "}\n";
}

std::vector<Figure> figures_of(const SummaryFields& fields) {
  std::vector<Figure> figures;
  for (const SummaryField& field : fields)
    figures.push_back({std::string(field.name), format_value(field, Reader::person)});
  return figures;
}

}  // namespace tessera::views

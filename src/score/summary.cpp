#include "score/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tessera {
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

void ScoreTotals::add(const TargetScore& score) {
  add(ScoreTotals{
      .tokens = 1, .correct = score.correct ? 1U : 0U, .sum_nll = score.nll, .sum_loss = score.loss});
}

void ScoreTotals::add(const ScoreTotals& other) {
  // Deviations are pooled about the two means: a sum of squares would cancel where the losses are alike.
  if (tokens != 0 && other.tokens != 0) {
    const double gap = other.mean_nll() - mean_nll();
    const double share = static_cast<double>(other.tokens) / static_cast<double>(tokens + other.tokens);
    squared_deviations += gap * gap * share * static_cast<double>(tokens);
  }
  squared_deviations += other.squared_deviations;
  tokens += other.tokens;
  correct += other.correct;
  sum_nll += other.sum_nll;
  sum_loss += other.sum_loss;
}

SummaryFields ScoreTotals::fields() const {
  const auto count = static_cast<double>(tokens);
  const bool has_spread = tokens > 1 && std::isfinite(sum_nll);
  return {{"tokens", tokens},
          {"sum_nll", sum_nll},
          {"mean_nll", mean_nll()},
          {"stderr", has_spread ? std::sqrt(squared_deviations / (count - 1) / count) : NAN},
          {"perplexity", std::exp(mean_nll())},
          {"accuracy", static_cast<double>(correct) / count},
          {"loss", sum_loss / count}};
}

std::string summary_json(std::span<const SummaryField> fields) {
  std::string text = "{";
  for (const SummaryField& field : fields) {
    text += fmt::format("{}\"{}\":{}", text.size() > 1 ? "," : "", field.name,
                        format_value(field, Reader::program));
  }
  return text + "}\n";
}

std::string value_text(const SummaryField& field) { return format_value(field, Reader::person); }

std::string summary_text(std::span<const SummaryField> fields) {
  std::size_t width = 0;
  for (const SummaryField& field : fields) width = std::max(width, field.name.size());
  std::string text;
  for (const SummaryField& field : fields)
    text += fmt::format("{:<{}}  {}\n", field.name, width, value_text(field));
  return text;
}

}  // namespace tessera

// Totals over scored tokens, and their two printed forms. A command adds fields of its own to the list.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "score/partials.h"

namespace tessera {

struct SummaryField {
  std::string_view name;
  std::variant<std::uint64_t, double, bool, std::vector<double>> value;  // NaN is printed as null
};
using SummaryFields = std::vector<SummaryField>;

struct ScoreTotals {
  std::uint64_t tokens = 0;
  std::uint64_t correct = 0;
  double sum_nll = 0;
  double sum_loss = 0;
  double squared_deviations = 0;  // of nll from its mean

  void add(const TargetScore& score);
  void add(const ScoreTotals& other);

  // NaN without tokens.
  double mean_nll() const { return sum_nll / static_cast<double>(tokens); }

  // tokens, sum_nll, mean_nll, stderr, perplexity, accuracy and loss.
  SummaryFields fields() const;
};

// One object on one line, with its newline. An infinite value is the string "inf".
std::string summary_json(std::span<const SummaryField> fields);

// The value alone, for people.
std::string value_text(const SummaryField& field);

// A line for each field, for people.
std::string summary_text(std::span<const SummaryField> fields);

}  // namespace tessera

#include "tessera/score.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>

#include "api/boundary.h"
#include "score/factors.h"
#include "score/scorer.h"
#include "score/summary.h"

namespace tessera::v1 {

struct MatrixAccess {
  static MatrixView view(const Matrix& matrix, std::string_view role) {
    if (matrix.columns_ == 0 || matrix.size_ % matrix.columns_ != 0) {
      fail("{}: {} numbers are not whole rows of {}; check the number of columns", role, matrix.size_,
           matrix.columns_);
    }
    constexpr ElementType kTypes[] = {ElementType::f32, ElementType::f16, ElementType::bf16};
    return {.data = static_cast<const char*>(matrix.data_),
            .type = kTypes[static_cast<int>(matrix.type_)],
            .rows = matrix.size_ / matrix.columns_,
            .columns = matrix.columns_,
            .row_stride = matrix.columns_};
  }
};

namespace {

// Logits, or hidden states with their layer. Both are cut to the vocabulary already.
struct Operands {
  std::string_view role;
  MatrixView rows;
  std::size_t vocabulary;
  std::optional<MatrixView> weights;
  MatrixView bias;
};

void check_range(std::string_view name, double value, double least, double most) {
  if (value >= least && value <= most) return;
  fail("{}: {} is out of range; give {} to {}", name, value, least, most);
}

tessera::Precision precision_of(const ScoreOptions& options) {
  switch (options.precision) {
    case Precision::automatic:
      return tessera::Precision::automatic;
    case Precision::f32:
      return tessera::Precision::f32;
    case Precision::bf16:
      return tessera::Precision::bf16;
  }
  fail("precision: {} is not known; give automatic, f32 or bf16", static_cast<int>(options.precision));
}

ScorerOptions checked_settings(const ScoreOptions& options) {
  check_range("logit_scale", options.logit_scale, kMinFactor, kMaxFactor);
  if (options.softcap != 0) check_range("softcap", options.softcap, kMinFactor, kMaxFactor);
  check_range("z_loss", options.z_loss, 0, kMaxFactor);
  check_range("label_smoothing", options.label_smoothing, 0, 1);
  check_range("threads", static_cast<double>(options.threads), 0, kMaxThreads);
  return {.precision = precision_of(options),
          .logit_scale = static_cast<float>(options.logit_scale),
          .softcap = static_cast<float>(options.softcap),
          .sum_logits = options.label_smoothing != 0,
          .token_tile = options.token_tile,
          .vocab_tile = options.vocab_tile};
}

std::size_t real_entries(std::string_view role, std::size_t stored, const ScoreOptions& options) {
  const std::size_t entries = options.vocab_size != 0 ? options.vocab_size : stored;
  if (entries > stored)
    fail("{}: the vocabulary has {} entries, not {}; lower vocab_size", role, stored, entries);
  if (entries == 0 || entries > kMaxVocabulary) {
    fail("{}: a vocabulary of {} entries is outside the limits of 1 to {}; check the shape", role, entries,
         kMaxVocabulary);
  }
  return entries;
}

std::vector<Target> targets_that_count(const Operands& operands, std::span<const TokenId> ids,
                                       TokenId ignore_index) {
  if (ids.size() != operands.rows.rows) {
    fail("targets: there are {} for {} rows of {}; give one for each row", ids.size(), operands.rows.rows,
         operands.role);
  }
  std::vector<Target> targets;
  for (std::size_t row = 0; row < ids.size(); ++row) {
    if (ids[row] == ignore_index) continue;
    if (static_cast<std::size_t>(ids[row]) >= operands.vocabulary) {
      fail("targets: row {}: {} is outside the vocabulary of {}; if it is padding, set ignore_index", row,
           ids[row], operands.vocabulary);
    }
    targets.push_back({row, static_cast<std::uint32_t>(ids[row])});
  }
  return targets;
}

void fill_summary(Scores& scores, const ScoreTotals& totals) {
  const SummaryFields fields = totals.fields();
  const auto field = [&](std::string_view name) {
    return std::get<double>(std::ranges::find(fields, name, &SummaryField::name)->value);
  };
  scores.tokens = totals.tokens;
  scores.sum_nll = field("sum_nll");
  scores.mean_nll = field("mean_nll");
  scores.standard_error = field("stderr");
  scores.perplexity = field("perplexity");
  scores.accuracy = field("accuracy");
  scores.loss = field("loss");
}

Scores score_operands(const Operands& operands, std::span<const TokenId> ids, const ScoreOptions& options) {
  const ScorerOptions settings = checked_settings(options);
  const std::vector<Target> targets = targets_that_count(operands, ids, options.ignore_index);
  const auto compute = [&] {
    ThreadPool pool(options.threads);
    const auto scorer = operands.weights
                            ? make_hidden_scorer(*operands.weights, operands.bias, settings, pool)
                            : make_logits_scorer(settings, pool);
    return finish(scorer->score(operands.rows, targets), operands.vocabulary,
                  {.z_loss = options.z_loss, .label_smoothing = options.label_smoothing});
  };
  const TargetScores results = as_library_call(compute);

  Scores scores{.nll = std::vector<float>(ids.size())};
  ScoreTotals totals;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (std::isnan(results.tokens[i].nll)) {
      fail("{}: row {}: the logits hold NaN or +inf; check the model's output, or ignore the row's target",
           operands.role, targets[i].row);
    }
    scores.nll[targets[i].row] = static_cast<float>(results.tokens[i].nll);
    totals.add(results.tokens[i]);
  }
  fill_summary(scores, totals);
  return scores;
}

}  // namespace

Scores score_logits(const Matrix& logits, std::span<const TokenId> targets, const ScoreOptions& options) {
  MatrixView rows = MatrixAccess::view(logits, "logits");
  rows.columns = real_entries("logits", rows.columns, options);
  return score_operands({"logits", rows, rows.columns}, targets, options);
}

Scores score_hidden(const Matrix& hidden, const OutputLayer& layer, std::span<const TokenId> targets,
                    const ScoreOptions& options) {
  const MatrixView rows = MatrixAccess::view(hidden, "hidden");
  const MatrixView weights = MatrixAccess::view(layer.weights, "weights");
  if (weights.columns != rows.columns) {
    fail("weights: rows of {} do not match hidden states of {}; give the output layer as [V, {}]",
         weights.columns, rows.columns, rows.columns);
  }
  const std::size_t vocabulary = real_entries("weights", weights.rows, options);
  MatrixView bias;
  if (!layer.bias.empty()) {
    if (layer.bias.size() < vocabulary || layer.bias.size() > weights.rows)
      fail("bias: there are {} numbers for {} weight rows; give one for each", layer.bias.size(),
           weights.rows);
    bias = MatrixView::of(layer.bias.data(), 1, vocabulary, vocabulary);
  }
  return score_operands({"hidden", rows, vocabulary, weights.row_range(0, vocabulary), bias}, targets,
                        options);
}

}  // namespace tessera::v1

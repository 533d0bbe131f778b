#include "score/array_scorer.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/input_file.h"
#include "score/array_checks.h"

namespace tessera {
namespace {

// A block ends at either count. The first is a few of the scorers' tiles.
constexpr std::size_t kMaxTargetsInBlock = 4096;
constexpr std::size_t kMaxPositionsInBlock = 1 << 18;

bool is_on(const ScoreBatch::Mask& mask, std::uint64_t position) {
  const double value = mask.values.real(position);
  if (mask.is_numbered) return value != 0;
  if (value != 0 && value != 1) {
    fail("{}: {}: the mask holds {}; use 1 for targets that count and 0 for the others", mask.values.place,
         describe_row(mask.values.shape, position), value);
  }
  return value == 1;
}

void check_baseline_target(const ScoreSettings& settings, const ScoreBatch& batch, std::uint64_t position,
                           std::int64_t id) {
  if (!batch.baseline_targets) return;
  const std::int64_t theirs = batch.baseline_targets->integer(position);
  if (theirs == id || theirs == settings.ignore_index) return;
  fail("{}: {}: the baseline's target is {}, and the model's {}; run both on the same text in the same order",
       batch.baseline_targets->place, describe_row(batch.targets.shape, position), theirs, id);
}

// Adds positions to an empty block, stopping before `end`.
void select_positions(const ScoreSettings& settings, const ScoreBatch& batch, std::uint64_t end,
                      ScoreBlock& block) {
  const Shape& shape = batch.targets.shape;
  const std::uint64_t length = shape.empty() ? 1 : shape.back();
  const std::uint64_t shift = settings.shift ? 1 : 0;
  end = std::min(end, block.first + kMaxPositionsInBlock);
  auto next_start = std::ranges::lower_bound(batch.document_starts, block.first);
  for (std::uint64_t position = block.first; position < end && block.scored.size() < kMaxTargetsInBlock;
       ++position) {
    const std::int64_t id = batch.targets.integer(position);
    bool is_token = id != settings.ignore_index;
    bool counts = is_token && position % length >= shift;
    if (next_start != batch.document_starts.end() && *next_start == position) {
      ++next_start;
      block.document_starts.push_back(block.ids.size());
      counts = counts && !settings.shift;  // or another document would predict it
    }
    for (const ScoreBatch::Mask& mask : batch.masks) {
      const bool on = is_on(mask, position);
      if (mask.is_attention) is_token = is_token && on;
      counts = counts && on && (!mask.is_attention || is_on(mask, position - shift));
    }
    if (counts) {
      if (static_cast<std::uint64_t>(id) >= block.vocabulary) {
        fail("{}: {}: the target {} is outside the vocabulary of {}; if it is padding, give {}",
             batch.targets.place, describe_row(shape, position), id, block.vocabulary,
             setting("ignore_index", std::to_string(id)));
      }
      check_baseline_target(settings, batch, position, id);
      block.scored.push_back(block.ids.size());
    }
    block.ids.push_back(is_token ? id : -1);
  }
}

std::vector<Target> targets_in(const Tensor& values, const ScoreBlock& block, bool shift) {
  std::vector<Target> targets;
  targets.reserve(block.scored.size());
  for (const std::uint32_t place : block.scored) {
    targets.push_back({values.matrix_row(block.first + place - (shift ? 1 : 0)),
                       static_cast<std::uint32_t>(block.ids[place])});
  }
  return targets;
}

// Unmaps the rows that are done with. Left for the exit, on one thread, that takes a tenth of the whole run.
void release_rows(const Tensor& logits, std::span<const Target> targets, ThreadPool& pool) {
  constexpr std::size_t kStep = 32 << 20;
  if (logits.file == nullptr || logits.fortran_order || targets.empty()) return;
  const MatrixView rows = logits.matrix();
  const std::string_view bytes(rows.address(targets.front().row, 0), rows.address(targets.back().row + 1, 0));
  pool.for_each(divide_up(bytes.size(), kStep),
                [&](std::size_t i, std::size_t) { logits.file->release(bytes.substr(i * kStep, kStep)); });
}

}  // namespace

std::string describe_row(const Shape& targets, std::uint64_t row) {
  if (targets.size() < 2) return fmt::format("row {}", row);
  return fmt::format("row {} (sequence {}, position {})", row, row / targets[1], row % targets[1]);
}

ArrayScorer::ArrayScorer(const ScoreSettings& settings, OutputHead head, const Context& context,
                         OutputHead baseline)
    : settings_(settings), head_(std::move(head)), baseline_head_(std::move(baseline)), context_(context) {
  check_settings(settings);
  if (!baseline_head_.weights) baseline_head_.weights = head_.weights;
  if (!baseline_head_.bias) baseline_head_.bias = head_.bias;
}

void ArrayScorer::score(const ScoreBatch& batch, std::uint64_t begin, std::uint64_t end,
                        const BlockSink& take) {
  const Operands operands = check_arrays(batch, head_, settings_.vocab_size);
  const std::optional<Operands> baseline =
      check_baseline(batch, baseline_head_, settings_.vocab_size, operands);
  if (stored_vocabulary_ == 0) {
    make_scorer(operands, baseline);
    stored_vocabulary_ = operands.stored_vocabulary;
  } else if (operands.stored_vocabulary != stored_vocabulary_) {
    fail("{}: the vocabulary has {} entries, and {} in earlier batches; score each model's batches apart",
         batch.values.place, operands.stored_vocabulary, stored_vocabulary_);
  }

  while (begin < end) {
    ScoreBlock block{.first = begin, .source = batch.values.place, .vocabulary = operands.vocabulary};
    if (batch.baseline) block.baseline_source = batch.baseline->place;
    select_positions(settings_, batch, end, block);
    block.partials = score_block(batch, block);
    context_.progress.advance(block.ids.size() - block.scored.size());
    begin += block.ids.size();
    take(std::move(block));
  }
}

Partials ArrayScorer::score_block(const ScoreBatch& batch, const ScoreBlock& block) {
  const std::vector<Target> targets = targets_in(batch.values, block, settings_.shift);
  Partials partials;
  if (pair_scorer_) {
    const Tensor& baseline = batch.baseline.value();
    const std::vector<Target> its_targets = targets_in(baseline, block, settings_.shift);
    partials = pair_scorer_->score({batch.values.matrix(), targets}, {baseline.matrix(), its_targets});
    if (!head_.weights) release_rows(baseline, its_targets, context_.pool);
  } else {
    partials = scorer_->score(batch.values.matrix(), targets);
  }
  if (!head_.weights) release_rows(batch.values, targets, context_.pool);
  return partials;
}

void ArrayScorer::make_scorer(const Operands& operands, const std::optional<Operands>& baseline) {
  const ScorerOptions options{.precision = settings_.precision,
                              .logit_scale = static_cast<float>(settings_.logit_scale),
                              .softcap = static_cast<float>(settings_.softcap.value_or(0)),
                              .sum_logits = settings_.loss.label_smoothing != 0,
                              .details = settings_.top_k.has_value(),
                              .top_k = std::min(settings_.top_k.value_or(0), operands.vocabulary),
                              .token_tile = settings_.token_tile,
                              .vocab_tile = settings_.vocab_tile,
                              .first_id = settings_.vocab_shard.begin(operands.vocabulary),
                              .end_id = settings_.vocab_shard.end(operands.vocabulary),
                              .progress = &context_.progress,
                              .log = &context_.log};
  if (!baseline) {
    scorer_ = head_.weights ? make_hidden_scorer(operands.weights, operands.bias, options, context_.pool)
                            : make_logits_scorer(options, context_.pool);
  } else if (head_.weights) {
    pair_scorer_ = make_hidden_pair_scorer(
        {operands.weights, operands.bias, options.softcap, settings_.loss.z_loss != 0},
        {baseline->weights, baseline->bias, options.softcap}, options, context_.pool);
  } else {
    pair_scorer_ = make_logits_pair_scorer(options, context_.pool);
  }
}

TargetScores finish_block(const ScoreBlock& block, const Shape& targets, const ScoreSettings& settings) {
  TargetScores scores = finish(block.partials, block.vocabulary, settings.loss);
  for (std::size_t i = 0; i < scores.tokens.size(); ++i) {
    const bool is_models = std::isnan(scores.tokens[i].nll);
    if (!is_models && (scores.baseline.tokens.empty() || !std::isnan(scores.baseline.tokens[i].nll)))
      continue;
    fail(
        "{}: {}: the logits hold NaN or +inf; check the model's output and weights, or ignore the row's "
        "target",
        is_models ? block.source : block.baseline_source,
        describe_row(targets, block.first + block.scored[i] - (settings.shift ? 1 : 0)));
  }
  return scores;
}

}  // namespace tessera

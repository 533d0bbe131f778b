#include "commands/score/report.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/global_log.h"
#include "commands/score/inputs.h"
#include "tensor/npy_header.h"

namespace tessera {
namespace {

// Batches of sequences are stacked, and padded to the longest. Any other mixture is laid end to end.
Shape joined_shape(const ScoreLayout& layout) {
  if (layout.size() == 1) return layout[0];
  Shape flat{0};
  Shape stacked{0, 0};
  for (const Shape& shape : layout) {
    flat[0] += count_of(shape);
    if (shape.size() == 2 && count_of(shape) != 0)
      stacked = {stacked[0] + shape[0], std::max(stacked[1], shape[1])};
  }
  return std::all_of(layout.begin(), layout.end(), [](const Shape& shape) { return shape.size() == 2; })
             ? stacked
             : flat;
}

// Another model's ids would mostly pass for GPT-2's, and show as the wrong text.
void warn_of_other_tokenizer(std::uint64_t model, std::uint64_t tokenizer) {
  constexpr std::uint64_t kMaxPadding = 1024;
  if (model >= tokenizer && model <= tokenizer + kMaxPadding) return;
  log::warn(
      "the debug file shows text by GPT-2's {} tokens, and the model has {}; give its tokenizer with -t",
      tokenizer, model);
}

}  // namespace

ScoreReport::ScoreReport(const ScoreOptions& options, const ScoreLayout& layout, InputPaths inputs,
                         const CommandContext& context)
    : options_(options),
      layout_(layout),
      context_(context),
      tokenizer_(options.scoring.debug_file.empty() ? nullptr : load_tokenizer(options.tokenizer)),
      outputs_(options.scoring, inputs,
               {.title = options.batches.empty() ? options.targets : options.batches[0],
                .vocabulary = tokenizer_ ? &tokenizer_->vocabulary() : nullptr,
                .color = context.color}) {
  if (options.per_token.empty()) return;
  per_token_ = &outputs_.open(options.per_token, inputs);
  if (per_token_->is_terminal()) {
    fail_usage("--per-token is binary, and {} is a terminal; name a file", per_token_->name());
  }
  const Shape shape = joined_shape(layout);
  padded_length_ = shape.size() == 2 ? shape[1] : 0;
  per_token_->write(format_npy_header("<f4", shape));
}

void ScoreReport::add(const ScorePiece& piece) {
  const Shape& shape = layout_[piece.batch];
  const TargetScores scores = tessera::finish(piece.partials, piece.vocabulary, options_.loss);
  for (std::size_t i = 0; i < scores.tokens.size(); ++i) {
    if (!std::isnan(scores.tokens[i].nll)) continue;
    fail(
        "{}: {}: the logits hold NaN or +inf; check the model's output{}, or leave the row's target out with "
        "a mask",
        piece.source, describe_row(shape, piece.first + piece.scored[i] - (options_.shift ? 1 : 0)),
        options_.weights.empty() ? "" : " and weights");
  }
  const bool is_first = sequence_ == 0 && piece.first == 0;

  const std::uint64_t length = shape.empty() ? 1 : shape.back();
  for (Stretch stretch{}; stretch.end < piece.ids.size();) {
    const std::uint64_t rest = length - (piece.first + stretch.end) % length;
    const std::size_t end = std::min<std::uint64_t>(piece.ids.size(), stretch.end + rest);
    const std::size_t end_score =
        std::lower_bound(piece.scored.begin(), piece.scored.end(), end) - piece.scored.begin();
    stretch = {stretch.end, end, stretch.end_score, end_score};
    add_stretch(piece, scores, stretch);
    if (stretch.end - stretch.begin == rest) end_sequence(length);
  }
  flush();
  if (is_first && tokenizer_ && options_.tokenizer.name.empty())
    warn_of_other_tokenizer(piece.vocabulary, tokenizer_->vocabulary().size());
  if (totals_.tokens != 0)
    context_.progress.set_note(fmt::format("perplexity {:.4g}", std::exp(totals_.mean_nll())));
}

void ScoreReport::add_stretch(const ScorePiece& piece, const TargetScores& scores, const Stretch& stretch) {
  const std::size_t first_loss = unwritten_losses_.size();
  if (per_token_) unwritten_losses_.resize(first_loss + stretch.end - stretch.begin);
  for (std::size_t i = stretch.first_score; i < stretch.end_score; ++i) {
    totals_.add(scores.tokens[i]);
    if (outputs_.wants_documents()) sequence_totals_.add(scores.tokens[i]);
    if (per_token_)
      unwritten_losses_[first_loss + piece.scored[i] - stretch.begin] =
          static_cast<float>(scores.tokens[i].nll);
  }
  if (outputs_.debug_file() != nullptr) add_debug_rows(piece, scores, stretch);
}

void ScoreReport::add_debug_rows(const ScorePiece& piece, const TargetScores& scores,
                                 const Stretch& stretch) {
  const Vocabulary& vocabulary = tokenizer_->vocabulary();
  const std::size_t count = stretch.end - stretch.begin;
  // What does not count may hold anything, and is shown only if it is a token.
  std::vector<std::int64_t> ids(count);
  std::transform(&piece.ids[stretch.begin], &piece.ids[stretch.begin] + count, ids.begin(),
                 [&](std::int64_t id) { return vocabulary.contains(id) ? id : -1; });
  std::vector<views::TokenScore> rows(count);
  std::vector<views::Guess> guesses(count * scores.top_k);
  for (std::size_t i = stretch.first_score; i < stretch.end_score; ++i) {
    const std::size_t place = piece.scored[i] - stretch.begin;
    if (ids[place] < 0) {
      fail("{}: {}: the tokenizer has no token {} for the debug file; give the model's own with -t",
           piece.source, describe_row(layout_[piece.batch], piece.first + piece.scored[i]),
           piece.ids[piece.scored[i]]);
    }
    const TargetScore& score = scores.tokens[i];
    rows[place] = {static_cast<float>(score.nll), score.entropy, score.rank};
    for (std::size_t k = 0; k < scores.top_k; ++k)
      guesses[place * scores.top_k + k] = {scores.top(i)[k].id, scores.top(i)[k].value};
  }
  outputs_.debug_file()->add({.doc = sequence_, .ids = ids, .scores = rows, .top = guesses});
}

void ScoreReport::end_sequence(std::uint64_t length) {
  if (padded_length_ > length) {
    unwritten_losses_.resize(unwritten_losses_.size() + padded_length_ - length);
    flush();
  }
  if (outputs_.wants_documents())
    outputs_.add_document(sequence_, std::exchange(sequence_totals_, {}).fields());
  ++sequence_;
}

void ScoreReport::flush() {
  if (per_token_) per_token_->write(as_bytes(std::span(unwritten_losses_)));
  unwritten_losses_.clear();
  outputs_.flush();
}

void ScoreReport::finish() {
  context_.progress.finish();
  outputs_.finish(totals_.fields());
}

}  // namespace tessera

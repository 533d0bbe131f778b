#include "commands/score.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/input_file.h"
#include "commands/score/inputs.h"
#include "commands/score/report.h"
#include "score/scorer.h"

namespace tessera {
namespace {

// A piece ends at either count. The first is a few of the scorers' tiles.
constexpr std::size_t kMaxTargetsInPiece = 4096;
constexpr std::size_t kMaxPositionsInPiece = 1 << 18;

bool is_on(const ScoreBatch::Mask& mask, std::uint64_t position) {
  const double value = mask.values.real(position);
  if (value != 0 && value != 1) {
    fail("{}: {}: the mask holds {}; use 1 for targets that count and 0 for the others", mask.values.place,
         describe_row(mask.values.shape, position), value);
  }
  return value == 1;
}

// Adds positions to an empty piece, stopping before `end`, and returns the targets among them that count.
std::vector<Target> select_targets(const ScoreOptions& options, const ScoreBatch& batch, std::uint64_t end,
                                   ScorePiece& piece) {
  const Shape& shape = batch.targets.shape;
  const std::uint64_t length = shape.empty() ? 1 : shape.back();
  const std::uint64_t shift = options.shift ? 1 : 0;
  std::vector<Target> targets;
  end = std::min(end, piece.first + kMaxPositionsInPiece);
  for (std::uint64_t position = piece.first; position < end && targets.size() < kMaxTargetsInPiece;
       ++position) {
    const std::int64_t id = batch.targets.integer(position);
    bool is_token = id != options.ignore_index;
    bool counts = is_token && position % length >= shift;
    for (const ScoreBatch::Mask& mask : batch.masks) {
      const bool on = is_on(mask, position);
      if (mask.is_attention) is_token = is_token && on;
      counts = counts && on && (!mask.is_attention || is_on(mask, position - shift));
    }
    if (counts) {
      if (static_cast<std::uint64_t>(id) >= batch.vocabulary) {
        fail(
            "{}: {}: the target {} is outside the vocabulary of {}; if it is padding, give --ignore-index {}",
            batch.targets.place, describe_row(shape, position), id, batch.vocabulary, id);
      }
      piece.scored.push_back(piece.ids.size());
      targets.push_back({batch.values.matrix_row(position - shift), static_cast<std::uint32_t>(id)});
    }
    piece.ids.push_back(is_token ? id : -1);
  }
  return targets;
}

std::unique_ptr<Scorer> make_scorer(const ScoreOptions& options, const ScoreBatch& batch,
                                    Shard vocabulary_shard, const CommandContext& context) {
  const bool details = !options.scoring.debug_file.empty();
  const ScorerOptions settings{.precision = options.scoring.precision,
                               .logit_scale = static_cast<float>(options.logit_scale),
                               .softcap = static_cast<float>(options.softcap.value_or(0)),
                               .sum_logits = options.loss.label_smoothing != 0,
                               .details = details,
                               .top_k = details ? std::min(options.scoring.top_k, batch.vocabulary) : 0,
                               .token_tile = options.token_tile,
                               .vocab_tile = options.vocab_tile,
                               .first_id = vocabulary_shard.begin(batch.vocabulary),
                               .end_id = vocabulary_shard.end(batch.vocabulary),
                               .progress = &context.progress};
  return batch.weights ? make_hidden_scorer(*batch.weights, batch.bias, settings, context.pool)
                       : make_logits_scorer(settings, context.pool);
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

void score_locally(const ScoreOptions& options, ScoreInputs& inputs, Shard token_shard,
                   Shard vocabulary_shard, const CommandContext& context,
                   const std::function<void(ScorePiece&&)>& take) {
  const ScoreLayout& layout = inputs.layout();
  std::uint64_t total = 0;
  for (const Shape& shape : layout) total += count_of(shape);
  const std::uint64_t shard_begin = token_shard.begin(total);
  const std::uint64_t shard_end = token_shard.end(total);
  context.progress.start(shard_end - shard_begin, "tokens");

  std::unique_ptr<Scorer> scorer;
  std::uint64_t batch_start = 0;
  for (std::size_t index = 0; index < layout.size(); batch_start += count_of(layout[index++])) {
    const std::uint64_t size = count_of(layout[index]);
    const auto within_batch = [&](std::uint64_t at) {
      return std::clamp(at, batch_start, batch_start + size) - batch_start;
    };
    std::uint64_t position = within_batch(shard_begin);
    const std::uint64_t end = within_batch(shard_end);
    if (position == end && size != 0) continue;  // an empty batch is still checked

    const ScoreBatch batch = inputs.open(index);
    if (!scorer) scorer = make_scorer(options, batch, vocabulary_shard, context);
    while (position < end) {
      ScorePiece piece{
          .batch = index, .first = position, .source = batch.values.place, .vocabulary = batch.vocabulary};
      const std::vector<Target> targets = select_targets(options, batch, end, piece);
      piece.partials = scorer->score(batch.values.matrix(), targets);
      if (!batch.weights) release_rows(batch.values, targets, context.pool);
      context.progress.advance(piece.ids.size() - targets.size());
      position += piece.ids.size();
      take(std::move(piece));
    }
  }
}

void run_score(const ScoreOptions& options, const CommandContext& context) {
  check_score_options(options);
  ScoreInputs inputs(options);
  ScoreReport report(options, inputs.layout(), files_to_score(options), context);
  score_locally(options, inputs, {}, {}, context, [&](ScorePiece&& piece) { report.add(piece); });
  report.finish();
}

}  // namespace tessera

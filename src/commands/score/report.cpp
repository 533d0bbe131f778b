#include "commands/score/report.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "commands/scoring_outputs.h"
#include "eval/model_tokenizer.h"
#include "tensor/npy_header.h"
#include "token_files/token_origin.h"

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

// Without a tokenizer, another model's ids would mostly pass for GPT-2's, and show as the wrong text.
Vocabulary vocabulary_to_show(const TokenizerOptions& options, std::uint64_t model_size, Log& log) {
  Vocabulary vocabulary = load_tokenizer(options, log)->vocabulary().copy();
  if (is_chosen(options) || vocabulary.size() == model_size) return vocabulary;
  if (model_size > eval::kMaxNamelessTokens)
    fail("a debug file cannot show {} tokens by their ids; give the model's tokenizer with -t", model_size);
  return eval::nameless_vocabulary(model_size);
}

bool are_places(const std::vector<std::uint32_t>& places, std::size_t size) {
  return std::ranges::adjacent_find(places, std::greater_equal()) == places.end() &&
         (places.empty() || places.back() < size);
}

ScoreRecord record_from(std::string_view bytes, bool has_baseline) {
  auto record = shards::unpack<ScoreRecord>(bytes);
  const std::vector<std::uint32_t>& scored = record.block.scored;
  const Partials& partials = record.block.partials;
  shards::require_sound(shards::covers(partials, scored.size(), has_baseline) &&
                        partials.divergences.size() == partials.baseline.tokens.size() &&
                        are_places(scored, record.block.ids.size()) &&
                        are_places(record.block.document_starts, record.block.ids.size()));
  return record;
}

class ScoreReport final : public Reducer {
 public:
  ScoreReport(ScoreHead head, const ReportOptions& report, Outputs& outputs, const CommandContext& context);

  void add(std::span<const std::string_view> records) override;
  Summary finish() override;

 private:
  // The part of a block that lies in one document.
  struct Stretch {
    std::size_t begin;  // in the block's `ids`
    std::size_t end;
    std::size_t first_score;
    std::size_t end_score;
  };

  struct Totals {
    ScoreTotals model;
    PairedTotals paired;

    void add(const TargetScores& scores, std::size_t token) {
      model.add(scores.tokens[token]);
      if (!scores.baseline.tokens.empty()) paired.add(scores.tokens[token], scores.baseline.tokens[token]);
    }
  };

  views::SummaryFields summary_of(const Totals& totals) const {
    return head_.has_baseline ? with_baseline(fields_of(totals.model), totals.paired)
                              : fields_of(totals.model);
  }

  void add_block(const ScoreBlock& block);
  void add_stretch(const ScoreBlock& block, const TargetScores& scores, const Stretch& stretch);
  void add_debug_rows(const ScoreBlock& block, const TargetScores& scores, const Stretch& stretch);
  void start_debug_file(std::uint64_t model_vocabulary);
  void end_document();
  void pad_losses(std::uint64_t row_length);
  void pass_finished_batches();
  void flush();

  ScoreHead head_;
  const CommandContext& context_;
  std::size_t batch_ = 0;  // these two say where the next block must start
  std::uint64_t position_ = 0;
  Totals totals_;
  Totals document_totals_;
  std::uint64_t document_ = 0;
  std::vector<std::int64_t> input_ids_;  // of the current block

  Vocabulary vocabulary_;  // for a debug file
  ScoringOutputs outputs_;
  OutputFile* per_token_ = nullptr;
  std::uint64_t padded_length_ = 0;
  std::vector<float> unwritten_losses_;
};

ScoreReport::ScoreReport(ScoreHead head, const ReportOptions& report, Outputs& outputs,
                         const CommandContext& context)
    : head_(std::move(head)), context_(context), outputs_(report, outputs) {
  pass_finished_batches();
  if (report.per_token.empty()) return;
  per_token_ = &outputs.open(report.per_token);
  if (per_token_->is_terminal()) {
    fail_usage("--per-token is binary, and {} is a terminal; name a file", per_token_->name());
  }
  const Shape shape = joined_shape(head_.layout);
  padded_length_ = shape.size() == 2 ? shape[1] : 0;
  per_token_->write(format_npy_header("<f4", shape));
}

void ScoreReport::add(std::span<const std::string_view> records) {
  auto [batch, block, input_ids] = record_from(records.front(), head_.has_baseline);
  shards::require_sound(input_ids.empty() || input_ids.size() == block.ids.size());
  input_ids_ = std::move(input_ids);
  for (const std::string_view record : records.subspan(1)) {
    const ScoreBlock next = record_from(record, head_.has_baseline).block;
    if (next.ids != block.ids || next.scored != block.scored || next.partials.top_k != block.partials.top_k) {
      fail("its vocabulary shards saw different targets; give all shards the same files");
    }
    merge(block.partials, next.partials);
  }
  shards::require_sound(batch == batch_ && batch_ < head_.layout.size() && block.first == position_ &&
                        block.ids.size() <= count_of(head_.layout[batch_]) - position_);
  add_block(block);
  position_ += block.ids.size();
  pass_finished_batches();
}

void ScoreReport::pass_finished_batches() {
  for (; batch_ < head_.layout.size() && position_ == count_of(head_.layout[batch_]); ++batch_) position_ = 0;
}

void ScoreReport::add_block(const ScoreBlock& block) {
  const Shape& shape = head_.layout[batch_];
  const TargetScores scores = finish_block(block, shape, head_.settings);
  start_debug_file(block.vocabulary);

  const std::uint64_t length = shape.empty() ? 1 : shape.back();
  auto next_start = block.document_starts.begin();
  for (Stretch stretch{}; stretch.end < block.ids.size();) {
    if (next_start != block.document_starts.end() && *next_start == stretch.end) {
      ++next_start;
      end_document();
    }
    const std::uint64_t rest = length - (block.first + stretch.end) % length;
    const std::size_t end = std::min<std::uint64_t>(
        next_start != block.document_starts.end() ? *next_start : block.ids.size(), stretch.end + rest);
    const std::size_t end_score =
        std::lower_bound(block.scored.begin(), block.scored.end(), end) - block.scored.begin();
    stretch = {stretch.end, end, stretch.end_score, end_score};
    add_stretch(block, scores, stretch);
    if (stretch.end - stretch.begin != rest) continue;
    pad_losses(length);
    end_document();
  }
  flush();
  if (totals_.model.tokens != 0)
    context_.progress.set_note(fmt::format("perplexity {:.4g}", totals_.model.perplexity()));
}

void ScoreReport::add_stretch(const ScoreBlock& block, const TargetScores& scores, const Stretch& stretch) {
  const std::size_t first_loss = unwritten_losses_.size();
  if (per_token_) unwritten_losses_.resize(first_loss + stretch.end - stretch.begin);
  for (std::size_t i = stretch.first_score; i < stretch.end_score; ++i) {
    totals_.add(scores, i);
    if (outputs_.wants_documents()) document_totals_.add(scores, i);
    if (per_token_)
      unwritten_losses_[first_loss + block.scored[i] - stretch.begin] =
          static_cast<float>(scores.tokens[i].nll);
  }
  if (outputs_.debug_file() != nullptr) add_debug_rows(block, scores, stretch);
}

void ScoreReport::add_debug_rows(const ScoreBlock& block, const TargetScores& scores,
                                 const Stretch& stretch) {
  const std::size_t count = stretch.end - stretch.begin;
  // What does not count may hold anything, and is shown only if it is a token.
  std::vector<std::int64_t> ids(count);
  std::transform(&block.ids[stretch.begin], &block.ids[stretch.begin] + count, ids.begin(),
                 [&](std::int64_t id) { return vocabulary_.contains(id) ? id : views::kNoToken; });
  DebugScores rows(count, scores.top_k, head_.has_baseline);
  for (std::size_t i = stretch.first_score; i < stretch.end_score; ++i) {
    const std::size_t place = block.scored[i] - stretch.begin;
    if (ids[place] == views::kNoToken) {
      fail("{}: {}: the tokenizer has no token {} for the debug file; give the model's own with -t",
           block.source, describe_row(head_.layout[batch_], block.first + block.scored[i]),
           block.ids[block.scored[i]]);
    }
    rows.set(place, scores, i);
  }
  // Where a label is ignored, the token that the model was given takes its place.
  std::vector<std::uint8_t> trained(input_ids_.empty() ? 0 : count);
  for (std::size_t i = 0; i < trained.size(); ++i) {
    trained[i] = ids[i] != views::kNoToken;
    if (!trained[i] && vocabulary_.contains(input_ids_[stretch.begin + i]))
      ids[i] = input_ids_[stretch.begin + i];
  }
  outputs_.debug_file()->add(rows.put_in({.doc = document_, .ids = ids, .trained = trained}, 0));
}

void ScoreReport::start_debug_file(std::uint64_t model_vocabulary) {
  if (!outputs_.wants_debug_file() || outputs_.debug_file() != nullptr) return;
  vocabulary_ = vocabulary_to_show(head_.tokenizer, model_vocabulary, context_.log);
  outputs_.start_debug_file(
      vocabulary_, {.title = head_.title, .color = context_.color, .has_baseline = head_.has_baseline});
}

void ScoreReport::pad_losses(std::uint64_t row_length) {
  if (padded_length_ <= row_length) return;
  unwritten_losses_.resize(unwritten_losses_.size() + padded_length_ - row_length);
  flush();
}

void ScoreReport::end_document() {
  totals_.paired.end_cluster();
  if (outputs_.wants_documents())
    outputs_.add_document(document_, summary_of(std::exchange(document_totals_, {})));
  ++document_;
}

void ScoreReport::flush() {
  if (per_token_) per_token_->write(as_bytes(std::span(unwritten_losses_)));
  unwritten_losses_.clear();
  outputs_.flush();
}

Summary ScoreReport::finish() {
  if (batch_ != head_.layout.size()) fail("the parts end before their targets do; run the shards again");
  start_debug_file(0);
  return outputs_.finish(summary_of(totals_));
}

}  // namespace

std::unique_ptr<Reducer> make_score_reducer(ScoreHead head, const ReportOptions& report, Outputs& outputs,
                                            const CommandContext& context) {
  return std::make_unique<ScoreReport>(std::move(head), report, outputs, context);
}

}  // namespace tessera

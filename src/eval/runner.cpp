#include "eval/runner.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "score/pair_scorer.h"

namespace tessera::eval {
namespace {

constexpr std::size_t kMaxHeld = 1 << 16;

// Each thread's scratch space takes memory, and this ceiling holds GPT-2 under 1.2 GB.
constexpr std::size_t kMaxModelThreads = 64;

}  // namespace

std::uint64_t weight_of(const Request& request) {
  if (request.sequences.empty()) return 1;
  std::uint64_t tokens = request.sequences[0].inputs().size();
  for (const Sequence& choice : std::span(request.sequences).subspan(1)) tokens += choice.scored.size();
  return tokens;
}

Runner::Runner(Model& model, const ScorerOptions& options, const Context& context,
               const ScoredRequestSink& sink, const Pairing* pairing, BaselineWriter* writer)
    : model_(model),
      pairing_(pairing),
      writer_(writer),
      options_(options),
      context_(context),
      sink_(sink),
      pool_(std::min(context.pool.size(), kMaxModelThreads)),
      max_rows_(model.pass_rows(pool_.size())),
      batch_(model.make_batch()),
      progress_(context.progress) {
  options_.progress = &progress_;
}

void Runner::add(Request&& request) {
  // Empty documents and the rows of a debug file take memory without filling the batch.
  if (held_ > kMaxHeld) flush();
  progress_.add_request(weight_of(request));
  held_ += 1 + request.unscored.size();
  Waiting& added = waiting_.emplace_back(Waiting{{std::move(request)}});
  for (const Sequence& sequence : added.scored.request.sequences) added.targets += sequence.scored.size();
  for (const Sequence& sequence : added.scored.request.sequences) {
    if (!batch_.has_room(sequence.inputs(), max_rows_) ||
        targets_.size() + sequence.scored.size() > max_rows_)
      flush();
    batch_.add(sequence.inputs(), sequence.predicting());
    if (pairing_ != nullptr) pairing_->baseline().add(sequence, added.scored.request.document);
    if (writer_ != nullptr) writer_->add(sequence);
    for (const TokenId id : sequence.targets()) targets_.push_back({targets_.size(), id});
  }
}

void Runner::flush() {
  const TargetScores scores = targets_.empty() ? TargetScores() : score_batch();
  batch_ = model_.make_batch();
  targets_.clear();
  held_ = 0;
  for (std::size_t next = 0; !waiting_.empty(); waiting_.pop_front()) {
    Waiting& first = waiting_.front();
    for (; first.targets != 0 && next < scores.tokens.size(); --first.targets)
      take(scores, next++, first.scored);
    if (first.targets != 0) break;
    metrics_.add(first.scored);
    if (sink_) sink_(first.scored);
    progress_.finish_request(weight_of(first.scored.request));
  }
  if (metrics_.totals.tokens != 0)
    context_.progress.set_note(fmt::format("perplexity {:.2f}", metrics_.totals.perplexity()));
}

// The scorer lasts for one batch, so that its scratch space and the model's are never held together.
TargetScores Runner::score_batch() {
  const MatrixView hidden =
      model_.forward(batch_, pool_, progress_.of_pass(batch_, 0, pairing_ != nullptr ? 2 : 1));
  if (writer_ != nullptr) writer_->write(hidden);
  if (pairing_ != nullptr) return score_pair(hidden);
  const auto scorer = make_hidden_scorer(model_.head(), {}, options_, pool_);
  return finish(scorer->score(hidden, targets_), model_.info().vocabulary);
}

TargetScores Runner::score_pair(const MatrixView& hidden) {
  const MatrixView states = pairing_->baseline().take_states(pool_, progress_.of_pass(batch_, 1, 2));
  const Profile& baseline = pairing_->baseline().profile();
  const std::size_t entries = pairing_->entries();
  const auto scorer =
      make_hidden_pair_scorer({model_.head().row_range(0, entries), {}, options_.softcap},
                              {baseline.head.row_range(0, entries), {}, baseline.softcap}, options_, pool_);
  return finish(scorer->score({hidden, targets_}, {states, targets_}), entries);
}

void Runner::take(const TargetScores& scores, std::size_t token, ScoredRequest& into) {
  const auto refuse_nan = [&](double nll, const std::string& path) {
    if (std::isnan(nll))
      fail("{}: gives NaN in document {}; check that its weights are finite", path, into.request.document);
  };
  refuse_nan(scores.tokens[token].nll, model_.info().path);
  into.scores.append(scores, token);
  if (pairing_ == nullptr) return;
  refuse_nan(scores.baseline.tokens[token].nll, pairing_->baseline().profile().path);
  into.scores.baseline.append(scores.baseline, token);
  into.baseline_correct.push_back(scores.baseline.tokens[token].correct);
}

}  // namespace tessera::eval

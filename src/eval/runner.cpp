#include "eval/runner.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/cgroup.h"
#include "base/error.h"
#include "score/logit_cache.h"
#include "score/pair_scorer.h"

namespace tessera::eval {
namespace {

constexpr std::size_t kMaxHeld = 1 << 16;

// Each thread's scratch space takes memory, and this ceiling holds GPT-2 under 1.2 GB.
constexpr std::size_t kMaxModelThreads = 64;

// At best all of a batch's logits in a small model, where the head is much of the work.
std::size_t room_for_logits() { return std::min<std::uint64_t>(512 << 20, available_memory() / 20); }

std::size_t count_passes(const Runner::Setup& setup) {
  const auto parts = setup.parts != nullptr ? std::ranges::count_if(setup.parts->list(), &Part::differs) : 0;
  return (setup.baseline != nullptr ? 1 : 0) + setup.models.size() + static_cast<std::size_t>(parts);
}

}  // namespace

std::uint64_t weight_of(const Request& request) {
  if (request.sequences.empty()) return 1;
  std::uint64_t tokens = request.sequences[0].inputs().size();
  for (const Sequence& choice : std::span(request.sequences).subspan(1)) tokens += choice.scored.size();
  return tokens;
}

Runner::Runner(const Setup& setup, const ScorerOptions& options, const Context& context,
               const ScoredRequestSink& sink)
    : setup_(setup),
      options_(options),
      context_(context),
      sink_(sink),
      pool_(std::min(context.pool.size(), kMaxModelThreads)),
      max_rows_(setup.models.front()->pass_rows(pool_.size())),
      passes_(count_passes(setup)),
      progress_(context.progress) {
  start_batch();
}

void Runner::start_batch() {
  batches_.clear();
  for (const auto& model : setup_.models) batches_.push_back(model->make_batch());
  targets_.clear();
  held_ = 0;
}

void Runner::add(Request&& request) {
  // Empty documents and the rows of a debug file take memory without filling the batch.
  if (held_ > kMaxHeld) flush();
  progress_.add_request(weight_of(request));
  held_ += 1 + request.unscored.size();
  Waiting& added = waiting_.emplace_back(Waiting{std::move(request)});
  added.scored.resize(setup_.models.size());
  if (setup_.parts != nullptr) added.scored.front().part_kls.resize(setup_.parts->list().size());
  for (const Sequence& sequence : added.request.sequences) added.targets += sequence.scored.size();
  for (const Sequence& sequence : added.request.sequences) {
    if (!batches_.front().has_room(sequence.inputs(), max_rows_) ||
        targets_.size() + sequence.scored.size() > max_rows_)
      flush();
    for (Batch& batch : batches_) batch.add(sequence.inputs(), sequence.predicting());
    if (setup_.baseline != nullptr) setup_.baseline->add(sequence, added.request.document);
    if (setup_.writer != nullptr) setup_.writer->add(sequence);
    for (const TokenId id : sequence.targets()) targets_.push_back({targets_.size(), id});
  }
}

void Runner::flush() {
  const std::size_t tokens = targets_.size();
  const BatchScores scores = tokens == 0 ? BatchScores() : score_batch();
  start_batch();
  for (std::size_t next = 0; !waiting_.empty(); waiting_.pop_front()) {
    Waiting& first = waiting_.front();
    for (; first.targets != 0 && next < tokens; --first.targets) take(scores, next++, first);
    if (first.targets != 0) break;
    pass_on(first);
  }
  if (setup_.models.size() == 1 && metrics_.totals.tokens != 0)
    context_.progress.set_note(fmt::format("perplexity {:.2f}", metrics_.totals.perplexity()));
}

Runner::BatchScores Runner::score_batch() {
  std::size_t pass = 0;
  const auto next_pass = [&] { return progress_.of_pass(batches_.front(), pass++, passes_); };
  std::optional<LogitCache> cached;
  if (setup_.baseline != nullptr) {
    baseline_states_ = setup_.baseline->take_states(pool_, next_pass());
    if (passes_ > 2) cached.emplace(room_for_logits());
  }
  LogitCache* const cache = cached ? &*cached : nullptr;

  BatchScores scores;
  for (std::size_t i = 0; i < setup_.models.size(); ++i) {
    Model& model = *setup_.models[i];
    const MatrixView hidden = model.forward(batches_[i], pool_, next_pass());
    if (setup_.writer != nullptr) setup_.writer->write(hidden);
    scores.models.push_back(score(model, hidden, i, options_, cache));
    if (setup_.models.size() > 1 || setup_.parts != nullptr) model.release();
  }
  if (setup_.parts == nullptr) return scores;

  scores.part_kls.resize(setup_.parts->list().size());
  setup_.parts->run(
      batches_.front(), pool_, [&] { progress_.advance(0); },
      [&](std::size_t part, const Model& grafted, const MatrixView& hidden) {
        const TargetScores own = score(grafted, hidden, 0, {.precision = options_.precision}, cache);
        for (std::size_t token = 0; token < own.tokens.size(); ++token)
          scores.part_kls[part].push_back(std::isnan(own.tokens[token].nll) ? NAN
                                                                            : own.baseline.tokens[token].kl);
        next_pass()(1);
      });
  return scores;
}

// The scorer lasts for one call, so that its scratch space and the model's are never held together.
TargetScores Runner::score(const Model& model, const MatrixView& hidden, std::size_t pairing,
                           ScorerOptions options, LogitCache* cache) {
  options.softcap = model.info().logit_softcap;
  options.progress = &progress_;
  if (setup_.baseline == nullptr) {
    const auto scorer = make_hidden_scorer(model.head(), {}, options, pool_);
    return finish(scorer->score(hidden, targets_), model.info().vocabulary);
  }
  const Profile& baseline = setup_.baseline->profile();
  const std::size_t entries = setup_.pairings[pairing].entries();
  const auto scorer =
      make_hidden_pair_scorer({.weights = model.head().row_range(0, entries), .softcap = options.softcap},
                              {.weights = baseline.head.row_range(0, entries),
                               .softcap = baseline.softcap,
                               .cache = entries == setup_.pairings.front().entries() ? cache : nullptr},
                              options, pool_);
  return finish(scorer->score({hidden, targets_}, {baseline_states_, targets_}), entries);
}

void Runner::take(const BatchScores& scores, std::size_t token, Waiting& into) const {
  const auto refuse_nan = [&](double value, const std::string& name) {
    if (std::isnan(value))
      fail("{}: gives NaN in document {}; check that its weights are finite", name, into.request.document);
  };
  for (std::size_t i = 0; i < setup_.models.size(); ++i) {
    const TargetScores& own = scores.models[i];
    ScoredRequest& scored = into.scored[i];
    refuse_nan(own.tokens[token].nll, setup_.models[i]->info().path);
    scored.scores.append(own, token);
    if (setup_.baseline == nullptr) continue;
    refuse_nan(own.baseline.tokens[token].nll, setup_.baseline->profile().path);
    scored.scores.baseline.append(own.baseline, token);
    scored.baseline_correct.push_back(own.baseline.tokens[token].correct);
  }
  for (std::size_t part = 0; part < scores.part_kls.size(); ++part) {
    if (scores.part_kls[part].empty()) continue;
    refuse_nan(scores.part_kls[part][token], setup_.parts->list()[part].name);
    into.scored.front().part_kls[part].push_back(scores.part_kls[part][token]);
  }
}

void Runner::pass_on(Waiting& whole) {
  for (ScoredRequest& scored : whole.scored) {
    std::swap(scored.request, whole.request);
    if (&scored == &whole.scored.front()) metrics_.add(scored);
    if (sink_) sink_(scored);
    std::swap(scored.request, whole.request);
  }
  progress_.finish_request(weight_of(whole.request));
}

}  // namespace tessera::eval

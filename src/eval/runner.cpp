#include "eval/runner.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "base/error.h"
#include "base/global_log.h"
#include "score/scorer.h"
#include "score/summary.h"

namespace tessera::eval {
namespace {

// What a unit costs, in tokens. Choices share their context, and even an empty unit has a place in a shard.
std::uint64_t weight_of(const Unit& unit) {
  if (unit.passages.empty()) return 1;
  std::uint64_t tokens = unit.passages[0].inputs().size();
  for (const Passage& choice : std::span(unit.passages).subspan(1)) tokens += choice.scored;
  return tokens;
}

// A batch and each thread's scratch space take memory, and these two ceilings hold GPT-2 under 1.2 GB.
constexpr std::size_t kMaxBatchRows = 8192;
constexpr std::size_t kMaxModelThreads = 64;

// Enough rows that every thread has whole blocks of them.
std::size_t batch_rows(const ThreadPool& pool) {
  return std::clamp<std::size_t>(256 * pool.size(), 2048, kMaxBatchRows);
}

ScorerOptions scorer_options(const ScoringOptions& scoring) {
  const bool details = !scoring.debug_file.empty();
  return {.precision = model_precision(scoring.precision),
          .details = details,
          .top_k = details ? scoring.top_k : 0};
}

class Runner {
 public:
  Runner(const EvalOptions& options, Model& model, const CommandContext& context, const ScoredUnitSink& sink)
      : options_(options),
        model_(model),
        context_(context),
        sink_(sink),
        pool_(std::min(context.pool.size(), kMaxModelThreads)),
        max_rows_(batch_rows(pool_)) {}

  void add(Unit&& unit) {
    // Empty documents and the rows of a debug file take memory without filling the batch.
    if (held_ > kMaxHeld) flush();
    held_ += 1 + unit.unscored.size();
    Waiting& added = waiting_.emplace_back(Waiting{{std::move(unit)}});
    for (const Passage& passage : added.scored.unit.passages) added.targets += passage.scored;
    for (const Passage& passage : added.scored.unit.passages) {
      const std::size_t rows = batch_.rows() + batch_.rows_for(passage.inputs());
      if (std::max(rows, targets_.size() + passage.scored) > max_rows_) flush();
      batch_.add(passage.inputs(), passage.scored);
      for (const TokenId id : passage.targets()) targets_.push_back({targets_.size(), id});
    }
  }

  // Scores the batch, and passes on the units that are then whole.
  void flush() {
    const TargetScores scores = targets_.empty() ? TargetScores() : score_batch();
    batch_ = {};
    targets_.clear();
    held_ = 0;
    for (std::size_t next = 0; !waiting_.empty(); waiting_.pop_front()) {
      Waiting& first = waiting_.front();
      for (; first.targets != 0 && next < scores.tokens.size(); --first.targets)
        take(scores, next++, first.scored);
      if (first.targets != 0) break;
      sink_(first.scored);
      context_.progress.advance(weight_of(first.scored.unit));
    }
    if (totals_.tokens != 0)
      context_.progress.set_note(fmt::format("perplexity {:.2f}", std::exp(totals_.mean_nll())));
  }

 private:
  static constexpr std::size_t kMaxHeld = 1 << 16;

  struct Waiting {
    ScoredUnit scored;
    std::size_t targets = 0;  // that have no score yet
  };

  // The scorer lasts for one batch, so that its scratch space and the model's are never held together.
  TargetScores score_batch() {
    const MatrixView hidden = model_.forward(batch_, pool_);
    const auto scorer = make_hidden_scorer(model_.head(), {}, scorer_options(options_.scoring), pool_);
    return finish(scorer->score(hidden, targets_), model_.info().vocabulary);
  }

  void take(const TargetScores& scores, std::size_t token, ScoredUnit& into) {
    if (std::isnan(scores.tokens[token].nll)) {
      fail("{}: gives NaN in document {}; check that its weights are finite", options_.model,
           into.unit.document);
    }
    totals_.add(scores.tokens[token]);
    into.scores.tokens.push_back(scores.tokens[token]);
    into.scores.top_k = scores.top_k;
    std::ranges::copy(scores.top(token), std::back_inserter(into.scores.candidates));
  }

  const EvalOptions& options_;
  Model& model_;
  const CommandContext& context_;
  const ScoredUnitSink& sink_;
  ThreadPool pool_;
  std::size_t max_rows_;
  Batch batch_;
  std::vector<Target> targets_;
  std::deque<Waiting> waiting_;
  std::size_t held_ = 0;
  ScoreTotals totals_;  // for the progress bar
};

// While it lives, only errors are logged.
class Muted {
 public:
  Muted() {
    for (const log::Level level : {log::Level::warning, log::Level::info, log::Level::debug}) {
      if (log::enabled(level)) before_ = level;
    }
    log::set_level(log::Level::error);
  }
  Muted(const Muted&) = delete;
  Muted& operator=(const Muted&) = delete;
  ~Muted() { log::set_level(before_); }

 private:
  log::Level before_ = log::Level::error;
};

}  // namespace

void score_units(const Plan& plan, Shard shard, Model& model, const CommandContext& context,
                 const ScoredUnitSink& sink) {
  Runner runner(plan.options(), model, context, sink);
  if (plan.can_read_twice()) {
    // A first reading costs next to nothing beside the model, and finds a bad record before hours are spent.
    std::uint64_t total = 0;
    plan.for_each_unit([&](Unit&& unit) { total += weight_of(unit); });
    context.progress.start(shard.end(total) - shard.begin(total), "tokens");
    const Muted warned_already;
    std::uint64_t passed = 0;
    plan.for_each_unit([&](Unit&& unit) {
      const std::uint64_t start = std::exchange(passed, passed + weight_of(unit));
      if (start >= shard.begin(total) && start < shard.end(total)) runner.add(std::move(unit));
    });
  } else {
    if (shard.count > 1) fail_usage("a pipe cannot be shared out among shards; save it to a file");
    context.progress.start(0, "tokens");
    plan.for_each_unit([&](Unit&& unit) { runner.add(std::move(unit)); });
  }
  runner.flush();
  context.progress.finish();
}

}  // namespace tessera::eval

#include "eval/evaluator.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "base/error.h"
#include "base/outputs.h"
#include "score/scorer.h"

namespace tessera::eval {
namespace {

// What a request costs, in tokens. Choices share their context, and even an empty request has a place in a
// shard.
std::uint64_t weight_of(const Request& request) {
  if (request.sequences.empty()) return 1;
  std::uint64_t tokens = request.sequences[0].inputs().size();
  for (const Sequence& choice : std::span(request.sequences).subspan(1)) tokens += choice.scored;
  return tokens;
}

// A batch and each thread's scratch space take memory, and these two ceilings hold GPT-2 under 1.2 GB.
constexpr std::size_t kMaxBatchRows = 8192;
constexpr std::size_t kMaxModelThreads = 64;

// Enough rows that every thread has whole blocks of them.
std::size_t batch_rows(const ThreadPool& pool) {
  return std::clamp<std::size_t>(256 * pool.size(), 2048, kMaxBatchRows);
}

// Gathers requests into batches, and runs the model and the scorer on each.
class Runner {
 public:
  Runner(Model& model, const ScorerOptions& options, const Context& context, const ScoredRequestSink& sink)
      : model_(model),
        options_(options),
        context_(context),
        sink_(sink),
        pool_(std::min(context.pool.size(), kMaxModelThreads)),
        max_rows_(batch_rows(pool_)) {}

  void add(Request&& request) {
    // Empty documents and the rows of a debug file take memory without filling the batch.
    if (held_ > kMaxHeld) flush();
    held_ += 1 + request.unscored.size();
    Waiting& added = waiting_.emplace_back(Waiting{{std::move(request)}});
    for (const Sequence& sequence : added.scored.request.sequences) added.targets += sequence.scored;
    for (const Sequence& sequence : added.scored.request.sequences) {
      const std::size_t rows = batch_.rows() + batch_.rows_for(sequence.inputs());
      if (std::max(rows, targets_.size() + sequence.scored) > max_rows_) flush();
      batch_.add(sequence.inputs(), sequence.scored);
      for (const TokenId id : sequence.targets()) targets_.push_back({targets_.size(), id});
    }
  }

  // Scores the batch, and passes on the requests that are then whole.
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
      metrics_.add(first.scored);
      if (sink_) sink_(first.scored);
      context_.progress.advance(weight_of(first.scored.request));
    }
    if (metrics_.totals.tokens != 0)
      context_.progress.set_note(fmt::format("perplexity {:.2f}", metrics_.totals.perplexity()));
  }

  const Metrics& metrics() const { return metrics_; }

 private:
  static constexpr std::size_t kMaxHeld = 1 << 16;

  struct Waiting {
    ScoredRequest scored;
    std::size_t targets = 0;  // that have no score yet
  };

  // The scorer lasts for one batch, so that its scratch space and the model's are never held together.
  TargetScores score_batch() {
    const MatrixView hidden = model_.forward(batch_, pool_);
    const auto scorer = make_hidden_scorer(model_.head(), {}, options_, pool_);
    return finish(scorer->score(hidden, targets_), model_.info().vocabulary);
  }

  void take(const TargetScores& scores, std::size_t token, ScoredRequest& into) {
    if (std::isnan(scores.tokens[token].nll)) {
      fail("{}: gives NaN in document {}; check that its weights are finite", model_.info().path,
           into.request.document);
    }
    into.scores.tokens.push_back(scores.tokens[token]);
    into.scores.top_k = scores.top_k;
    std::ranges::copy(scores.top(token), std::back_inserter(into.scores.candidates));
  }

  Model& model_;
  ScorerOptions options_;
  const Context& context_;
  const ScoredRequestSink& sink_;
  ThreadPool pool_;
  std::size_t max_rows_;
  Batch batch_;
  std::vector<Target> targets_;
  std::deque<Waiting> waiting_;
  std::size_t held_ = 0;
  Metrics metrics_;
};

}  // namespace

Vocabulary nameless_vocabulary(std::size_t size) {
  Vocabulary vocabulary;
  for (TokenId id = 0; id < size; ++id) vocabulary.set(id, fmt::format("<{}>", id), TokenKind::special);
  return vocabulary;
}

Evaluator::Evaluator(std::unique_ptr<Model> model, TokenizerOptions tokenizer, Precision precision,
                     const Context& context)
    : model_(std::move(model)),
      tokenizer_options_(std::move(tokenizer)),
      precision_(precision),
      context_(context) {
  const ModelInfo& info = model_->info();
  std::string& name = tokenizer_options_.name;
  for (const std::string& path : info.tokenizer_homes) {
    if (name.empty() && !tokenizer_files_in(path).empty()) name = path;
  }
  if (name.empty()) {
    nameless_ = nameless_vocabulary(info.vocabulary);
    return;
  }
  tokenizer_ = load_tokenizer(tokenizer_options_, context.log);
  // A few more are tokens that were added later, and the plan refuses them where they occur.
  constexpr std::size_t kMaxAddedTokens = 4096;
  if (vocabulary().size() > info.vocabulary + kMaxAddedTokens) {
    fail("{}: the tokenizer has {} tokens, and the model only {}; give {} the one that it was trained with",
         name, vocabulary().size(), info.vocabulary, setting("tokenizer"));
  }
}

std::vector<std::string> Evaluator::files() const {
  std::vector<std::string> files = join_paths({tokenizer_options_.files(), model().files, model().indexes});
  for (const std::string& home : model().tokenizer_homes)
    files = join_paths({files, tokenizer_files_in(home)});
  return files;
}

Metrics Evaluator::evaluate(const Plan& plan, Shard shard, const ScoredRequestSink& sink) {
  const std::optional<std::uint64_t> top_k = plan.task().top_k;
  Runner runner(*model_,
                {.precision = precision_,
                 .softcap = model().logit_softcap,
                 .details = top_k.has_value(),
                 .top_k = top_k.value_or(0)},
                context_, sink);
  if (plan.can_read_twice()) {
    // A first reading costs next to nothing beside the model, and finds a bad record before hours are spent.
    std::uint64_t total = 0;
    plan.for_each_request(context_.log, [&](Request&& request) { total += weight_of(request); });
    context_.progress.start(shard.end(total) - shard.begin(total), "tokens");
    std::uint64_t passed = 0;
    plan.for_each_request(Log::silent(), [&](Request&& request) {
      const std::uint64_t start = std::exchange(passed, passed + weight_of(request));
      if (start >= shard.begin(total) && start < shard.end(total)) runner.add(std::move(request));
    });
  } else {
    if (shard.count > 1) fail_usage("a pipe cannot be divided among shards; save it to a file");
    context_.progress.start(0, "tokens");
    plan.for_each_request(context_.log, [&](Request&& request) { runner.add(std::move(request)); });
  }
  runner.flush();
  context_.progress.finish();
  if (plan.task().llama_cpp && shard.count == 1 && runner.metrics().totals.tokens == 0) {
    context_.log.warn("no document fills a window of {} tokens; join them, or lower {}", plan.window(),
                      setting("window"));
  }
  return runner.metrics();
}

}  // namespace tessera::eval

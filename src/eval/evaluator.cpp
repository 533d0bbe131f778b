#include "eval/evaluator.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <utility>

#include "base/error.h"
#include "base/outputs.h"
#include "eval/baseline/saved.h"
#include "score/pair_scorer.h"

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

// Gathers requests into batches, and runs the model and the scorer on each. `pairing` and `writer` may be
// null.
class Runner {
 public:
  Runner(Model& model, const ScorerOptions& options, const Context& context, const ScoredRequestSink& sink,
         const Pairing* pairing, BaselineWriter* writer)
      : model_(model),
        pairing_(pairing),
        writer_(writer),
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
      if (pairing_ != nullptr) pairing_->baseline().add(sequence, added.scored.request.document);
      if (writer_ != nullptr) writer_->add(sequence);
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
    if (writer_ != nullptr) writer_->write(hidden);
    if (pairing_ != nullptr) return score_pair(hidden);
    const auto scorer = make_hidden_scorer(model_.head(), {}, options_, pool_);
    return finish(scorer->score(hidden, targets_), model_.info().vocabulary);
  }

  TargetScores score_pair(const MatrixView& hidden) {
    const MatrixView states = pairing_->baseline().take_states(pool_);
    const Profile& baseline = pairing_->baseline().profile();
    const std::size_t entries = pairing_->entries();
    const auto scorer =
        make_hidden_pair_scorer({model_.head().row_range(0, entries), {}, options_.softcap},
                                {baseline.head.row_range(0, entries), {}, baseline.softcap}, options_, pool_);
    return finish(scorer->score({hidden, targets_}, {states, targets_}), entries);
  }

  void take(const TargetScores& scores, std::size_t token, ScoredRequest& into) {
    const auto refuse_nan = [&](double nll, const std::string& path) {
      if (std::isnan(nll))
        fail("{}: gives NaN in document {}; check that its weights are finite", path, into.request.document);
    };
    refuse_nan(scores.tokens[token].nll, model_.info().path);
    into.scores.append(scores, token);
    if (pairing_ == nullptr) return;
    refuse_nan(scores.baseline.tokens[token].nll, pairing_->baseline().profile().path);
    into.scores.baseline.append(scores.baseline, token);
  }

  Model& model_;
  const Pairing* pairing_;
  BaselineWriter* writer_;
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

// Empty if the model has none. A folder called gpt2 must not be taken for the built-in tokenizer.
std::string own_tokenizer(const ModelInfo& model) {
  for (const std::string& path : model.tokenizer_homes) {
    if (!tokenizer_files_in(path).empty()) return is_builtin_tokenizer(path) ? "./" + path : path;
  }
  return {};
}

// A tokenizer is often named for the model's sake alone, and must not hide that the baseline is unrelated.
void warn_of_other_tokens(const Model& baseline, const Vocabulary& named, Log& log) {
  TokenizerOptions options;
  options.name = own_tokenizer(baseline.info());
  if (options.name.empty()) return;
  std::unique_ptr<Tokenizer> own;
  try {
    own = load_tokenizer(options);
  } catch (const Error&) {
    return;  // that may be why another was named
  }
  if (const auto id =
          first_other_token(profile_of(baseline, own->vocabulary()), profile_of(baseline, named))) {
    log.warn("{}: token {} is other text in the baseline's own tokenizer; check that {} suits both models",
             baseline.info().path, *id, setting("tokenizer"));
  }
}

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
      context_(context),
      has_named_tokenizer_(!tokenizer_options_.name.empty()) {
  const ModelInfo& info = model_->info();
  std::string& name = tokenizer_options_.name;
  if (name.empty()) name = own_tokenizer(info);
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

void Evaluator::set_baseline(const std::string& name) {
  const auto pair_with = [&](std::unique_ptr<Baseline> baseline) {
    pairing_.emplace(*model_, vocabulary(), std::move(baseline), context_.log);
  };
  both_tokenizers_.reset();
  if (is_saved_baseline(name)) return pair_with(open_saved_baseline(name));

  std::unique_ptr<Model> model = open_model(name, precision_);
  if (has_named_tokenizer_) warn_of_other_tokens(*model, vocabulary(), context_.log);
  TokenizerOptions options = tokenizer_options_;
  options.name = has_named_tokenizer_ ? "" : own_tokenizer(model->info());
  if (options.name.empty()) {
    const Vocabulary shared =
        tokenizer_ ? vocabulary().copy() : nameless_vocabulary(model->info().vocabulary);
    return pair_with(make_live_baseline(std::move(model), shared, {}));
  }
  std::unique_ptr<Tokenizer> tokenizer = load_tokenizer(options);
  pair_with(make_live_baseline(std::move(model), tokenizer->vocabulary(), files_of_tokenizer(options.name)));
  if (tokenizer_) both_tokenizers_ = make_agreeing_tokenizer(*tokenizer_, std::move(tokenizer), name);
}

std::vector<std::string> Evaluator::baseline_files() const {
  return pairing_ ? pairing_->baseline().files() : Paths();
}

std::vector<std::string> Evaluator::files() const {
  std::vector<std::string> files =
      join_paths({tokenizer_options_.files(), model().files, model().indexes, baseline_files()});
  for (const std::string& home : model().tokenizer_homes)
    files = join_paths({files, tokenizer_files_in(home)});
  return files;
}

Metrics Evaluator::evaluate(const Plan& plan, Shard shard, const ScoredRequestSink& sink, OutputFile* saved) {
  const std::optional<std::uint64_t> top_k = plan.task().top_k;
  const RunOptions options = run_options_of(plan, precision_);
  std::optional<BaselineWriter> writer;
  if (saved != nullptr) writer.emplace(*saved, profile_of(*model_, vocabulary()), options);
  Runner runner(*model_,
                {.precision = precision_,
                 .softcap = model().logit_softcap,
                 .details = top_k.has_value(),
                 .top_k = top_k.value_or(0)},
                context_, sink, pairing_ ? &*pairing_ : nullptr, writer ? &*writer : nullptr);

  // Runs the requests that start within [begin, end), and returns the weight of all.
  const auto read = [&](Log& log, std::uint64_t begin, std::uint64_t end) {
    std::uint64_t passed = 0;
    if (pairing_) pairing_->baseline().start(options);
    plan.for_each_request(log, [&](Request&& request) {
      if (pairing_) pairing_->check(request, plan.task());
      const std::uint64_t start = std::exchange(passed, passed + weight_of(request));
      if (start >= begin && start < end) return runner.add(std::move(request));
      if (!pairing_) return;
      for (const Sequence& sequence : request.sequences)
        pairing_->baseline().skip(sequence, request.document);
    });
    if (pairing_) pairing_->baseline().finish();
    return passed;
  };
  if (plan.can_read_twice()) {
    // A first reading costs next to nothing beside the model, and finds a bad record before hours are spent.
    const std::uint64_t total = read(context_.log, 0, 0);
    context_.progress.start(shard.end(total) - shard.begin(total), "tokens");
    read(Log::silent(), shard.begin(total), shard.end(total));
  } else {
    if (shard.count > 1) fail_usage("a pipe cannot be divided among shards; save it to a file");
    context_.progress.start(0, "tokens");
    read(context_.log, 0, UINT64_MAX);
  }
  runner.flush();
  if (writer) writer->finish();
  context_.progress.finish();
  if (plan.task().llama_cpp && shard.count == 1 && runner.metrics().totals.tokens == 0) {
    context_.log.warn("no document fills a window of {} tokens; join them, or lower {}", plan.window(),
                      setting("window"));
  }
  return runner.metrics();
}

}  // namespace tessera::eval

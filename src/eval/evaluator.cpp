#include "eval/evaluator.h"

#include <utility>

#include "base/error.h"
#include "base/outputs.h"
#include "eval/baseline/saved.h"
#include "eval/runner.h"

namespace tessera::eval {
namespace {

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

#include "eval/evaluator.h"

#include <utility>

#include "base/error.h"
#include "base/outputs.h"
#include "eval/baseline/saved.h"
#include "eval/runner.h"

namespace tessera::eval {
namespace {

std::unique_ptr<Baseline> open_baseline(const BaselineChoice& choice, Precision precision,
                                        ModelTokenizer& tokenizer) {
  if (!choice.model && is_saved_baseline(choice.name)) return open_saved_baseline(choice.name);
  const std::shared_ptr<Model> model =
      choice.model ? choice.model : open_model(choice.name, precision, choice.base);
  const std::string own = tokenizer.is_named() ? "" : own_tokenizer(model->info());
  return make_live_baseline(model, profile_beside(*model, kBaselineRole, tokenizer), files_of_tokenizer(own));
}

}  // namespace

Evaluator::Evaluator(std::vector<std::shared_ptr<Model>> models, TokenizerOptions tokenizer,
                     Precision precision, const Context& context, const BaselineChoice& baseline)
    : models_(std::move(models)),
      tokenizer_(model(), std::move(tokenizer), context.log),
      precision_(precision),
      context_(context) {
  if (baseline.model || !baseline.name.empty()) baseline_ = open_baseline(baseline, precision, tokenizer_);
  if (!baseline_ && models_.size() == 1) return;
  const Vocabulary& vocabulary = tokenizer_.vocabulary();
  const auto pair_with_baseline = [&](const Profile& profile) {
    if (baseline_)
      with_baseline_.emplace_back(profile, baseline_->profile(), kBaselineRole, vocabulary, context.log);
  };
  const Profile first = profile_of(*models_.front(), vocabulary);
  pair_with_baseline(first);
  for (const std::shared_ptr<Model>& later : std::span(models_).subspan(1)) {
    const Profile profile = profile_beside(*later, kLaterModelRole, tokenizer_);
    with_first_.emplace_back(first, profile, kLaterModelRole, vocabulary, context.log);
    pair_with_baseline(profile);
  }
}

Evaluator::Evaluator(std::shared_ptr<Model> model, TokenizerOptions tokenizer, Precision precision,
                     const Context& context, const BaselineChoice& baseline)
    : Evaluator(std::vector{std::move(model)}, std::move(tokenizer), precision, context, baseline) {}

Plan Evaluator::plan(Task task) const {
  const WindowRules rules = baseline_ ? baseline_->profile().window_rules : WindowRules::current;
  Plan plan(std::move(task), model(), tokenizer_, rules);
  for (const std::shared_ptr<Model>& later : std::span(models_).subspan(1)) plan.check_fits(later->info());
  return plan;
}

std::vector<std::string> Evaluator::baseline_files() const {
  return baseline_ ? baseline_->files() : Paths();
}

std::vector<std::string> Evaluator::files() const {
  std::vector<std::string> files = join_paths({tokenizer_.options().files(), baseline_files()});
  for (const std::shared_ptr<Model>& each : models_) {
    const ModelInfo& info = each->info();
    files = join_paths({files, info.files, info.indexes, files_of_tokenizer(own_tokenizer(info))});
    for (const std::string& home : info.tokenizer_homes)
      files = join_paths({files, tokenizer_files_in(home)});
  }
  return files;
}

Metrics Evaluator::evaluate(const Plan& plan, Shard shard, const ScoredRequestSink& sink, OutputFile* saved,
                            const Parts* parts) {
  const std::optional<std::uint64_t> top_k = plan.task().top_k;
  const RunOptions options = run_options_of(plan, precision_);
  std::optional<BaselineWriter> writer;
  if (saved != nullptr)
    writer.emplace(*saved, profile_of(*models_.front(), plan.vocabulary()), options, plan.window_rules());
  Runner runner({models_, baseline_.get(), with_baseline_, parts, writer ? &*writer : nullptr},
                {.precision = precision_, .details = top_k.has_value(), .top_k = top_k.value_or(0)}, context_,
                sink);

  // Runs the requests that start within [begin, end), and returns the weight of all.
  const auto read = [&](Log& log, std::uint64_t begin, std::uint64_t end) {
    std::uint64_t passed = 0;
    if (baseline_) baseline_->start(options);
    plan.for_each_request(log, [&](Request&& request) {
      context_.progress.advance(0);  // so that a long reading can be stopped
      for (const Pairing& pairing : with_first_) pairing.check(request, plan);
      for (const Pairing& pairing : with_baseline_) pairing.check(request, plan);
      const std::uint64_t start = std::exchange(passed, passed + weight_of(request));
      if (start >= begin && start < end) return runner.add(std::move(request));
      if (!baseline_) return;
      for (const Sequence& sequence : request.sequences) baseline_->skip(sequence, request.document);
    });
    if (baseline_ && !plan.task().limit) baseline_->finish();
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
    fail("no document fills a window of {} tokens; join them, or lower {}", plan.window(), setting("window"));
  }
  return runner.metrics();
}

}  // namespace tessera::eval

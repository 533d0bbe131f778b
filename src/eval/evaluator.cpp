#include "eval/evaluator.h"

#include <utility>

#include "base/error.h"
#include "base/outputs.h"
#include "eval/baseline/saved.h"
#include "eval/runner.h"

namespace tessera::eval {

Evaluator::Evaluator(std::unique_ptr<Model> model, TokenizerOptions tokenizer, Precision precision,
                     const Context& context, const std::string& baseline)
    : model_(std::move(model)),
      tokenizer_(model_->info(), std::move(tokenizer), context.log),
      precision_(precision),
      context_(context) {
  if (!baseline.empty()) pairing_.emplace(*model_, tokenizer_, baseline, precision, context.log);
}

Plan Evaluator::plan(Task task) const {
  const WindowRules rules = pairing_ ? pairing_->baseline().profile().window_rules : WindowRules::current;
  return {std::move(task), model(), tokenizer_, rules};
}

std::vector<std::string> Evaluator::baseline_files() const {
  return pairing_ ? pairing_->baseline().files() : Paths();
}

std::vector<std::string> Evaluator::files() const {
  std::vector<std::string> files =
      join_paths({tokenizer_.options().files(), model().files, model().indexes, baseline_files()});
  for (const std::string& home : model().tokenizer_homes)
    files = join_paths({files, tokenizer_files_in(home)});
  return files;
}

Metrics Evaluator::evaluate(const Plan& plan, Shard shard, const ScoredRequestSink& sink, OutputFile* saved) {
  const std::optional<std::uint64_t> top_k = plan.task().top_k;
  const RunOptions options = run_options_of(plan, precision_);
  std::optional<BaselineWriter> writer;
  if (saved != nullptr)
    writer.emplace(*saved, profile_of(*model_, plan.vocabulary()), options, plan.window_rules());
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
      if (pairing_) pairing_->check(request, plan);
      const std::uint64_t start = std::exchange(passed, passed + weight_of(request));
      if (start >= begin && start < end) return runner.add(std::move(request));
      if (!pairing_) return;
      for (const Sequence& sequence : request.sequences)
        pairing_->baseline().skip(sequence, request.document);
    });
    if (pairing_ && !plan.task().limit) pairing_->baseline().finish();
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

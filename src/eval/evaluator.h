// Models with their tokenizer, loaded once, that evaluate any number of tasks.
//
//   Evaluator evaluator(open_model(name, precision), {}, precision, context);
//   const double perplexity = evaluator.evaluate(evaluator.plan(task)).totals.perplexity();
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/output_file.h"
#include "base/shard.h"
#include "eval/baseline/pairing.h"
#include "eval/metrics.h"
#include "eval/model_tokenizer.h"
#include "eval/parts.h"
#include "eval/plan.h"

namespace tessera::eval {

// Empty for no baseline.
struct BaselineChoice {
  std::string name;              // what open_model() takes, or a saved file
  std::shared_ptr<Model> model;  // if it is open already. It must not be one of those that are evaluated
  std::string base;              // as for open_model()
};

class Evaluator {
 public:
  // Several models get the same ids. A task on which one of them, alone, would get others is refused.
  Evaluator(std::vector<std::shared_ptr<Model>> models, TokenizerOptions tokenizer, Precision precision,
            const Context& context, const BaselineChoice& baseline = {});
  Evaluator(std::shared_ptr<Model> model, TokenizerOptions tokenizer, Precision precision,
            const Context& context, const BaselineChoice& baseline = {});

  const std::vector<std::shared_ptr<Model>>& models() const { return models_; }
  const ModelInfo& model() const { return models_.front()->info(); }
  const ModelTokenizer& tokenizer() const { return tokenizer_; }

  // The files of the models, the tokenizer and the baseline, and those of the baseline alone.
  std::vector<std::string> files() const;
  std::vector<std::string> baseline_files() const;

  // Checks the task against the models.
  Plan plan(Task task) const;

  // `sink` gets the shard's requests in order, each as scored by every model in turn. Shards hold about
  // equally many tokens, and taken in order they give exactly what one run gives. The result is the first
  // model's. The last two are for a lone model: `saved` gets it as a baseline for later runs, which takes a
  // whole run, and `parts` adds the KL of each of its parts.
  Metrics evaluate(const Plan& plan, Shard shard = {}, const ScoredRequestSink& sink = {},
                   OutputFile* saved = nullptr, const Parts* parts = nullptr);

 private:
  std::vector<std::shared_ptr<Model>> models_;
  ModelTokenizer tokenizer_;
  Precision precision_;
  Context context_;
  std::unique_ptr<Baseline> baseline_;
  std::vector<Pairing> with_first_;     // of each later model
  std::vector<Pairing> with_baseline_;  // of each model
};

}  // namespace tessera::eval

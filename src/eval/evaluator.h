// A model with its tokenizer, loaded once, that evaluates any number of tasks.
//
//   Evaluator evaluator(open_model(name, precision), {}, precision, context);
//   const double perplexity = evaluator.evaluate(evaluator.plan(task)).totals.perplexity();
#pragma once

#include "base/context.h"
#include "base/output_file.h"
#include "base/shard.h"
#include "eval/baseline/pairing.h"
#include "eval/metrics.h"
#include "eval/model_tokenizer.h"
#include "eval/plan.h"

namespace tessera::eval {

class Evaluator {
 public:
  // `baseline` is what open_model() takes, or a saved file, or empty.
  Evaluator(std::unique_ptr<Model> model, TokenizerOptions tokenizer, Precision precision,
            const Context& context, const std::string& baseline = {});

  const ModelInfo& model() const { return model_->info(); }
  const ModelTokenizer& tokenizer() const { return tokenizer_; }

  // The files of the model, the tokenizer and the baseline, and those of the baseline alone.
  std::vector<std::string> files() const;
  std::vector<std::string> baseline_files() const;

  // Checks the task against the model.
  Plan plan(Task task) const;

  // `sink` gets the shard's requests in order. Shards hold about equally many tokens, and taken in order they
  // give exactly what one run gives. `saved` gets the model as a baseline for later runs, which takes a whole
  // run.
  Metrics evaluate(const Plan& plan, Shard shard = {}, const ScoredRequestSink& sink = {},
                   OutputFile* saved = nullptr);

 private:
  std::unique_ptr<Model> model_;
  ModelTokenizer tokenizer_;
  Precision precision_;
  Context context_;
  std::optional<Pairing> pairing_;
};

}  // namespace tessera::eval

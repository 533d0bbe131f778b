#include "tessera/model.h"

#include "api/boundary.h"
#include "api/options.h"
#include "in_memory/shared_model.h"

namespace tessera::v1 {
namespace {

eval::Task task_of(const EvalOptions& options) {
  if (options.bos_id && *options.bos_id < 0) fail("bos_id: {} is no token; give one from 0", *options.bos_id);
  return {.bos_id = options.bos_id,
          .window = unless_zero(options.window),
          .stride = unless_zero(options.stride),
          .llama_cpp = options.llama_cpp};
}

TextScores scores_of(const eval::Metrics& metrics) {
  const ScoreTotals& totals = metrics.totals;
  return {.tokens = totals.tokens,
          .sum_nll = totals.sum_nll,
          .mean_nll = totals.mean_nll(),
          .standard_error = totals.standard_error(),
          .perplexity = totals.perplexity(),
          .accuracy = totals.accuracy(),
          .bits_per_byte = metrics.bits_per_byte(),
          .byte_perplexity = metrics.byte_perplexity(),
          .word_perplexity = metrics.word_perplexity()};
}

}  // namespace

class Model::State {
 public:
  State(const std::string& name, const ModelOptions& options)
      : model(name, engine_options(options.tokenizer, options.tokenizer_options),
              engine_precision(options.precision), options.threads, silent, Log::silent()) {}

  Progress silent;
  SharedModel model;
};

Model::Model(const std::string& name, const ModelOptions& options) {
  if (name.empty()) fail("the model's name is empty; give a path or a hub name");
  state_ = as_library_call([&] { return std::make_shared<State>(name, options); });
}

Evaluation Model::evaluate(std::span<const std::string_view> texts, const EvalOptions& options) const {
  const TextMetrics metrics =
      as_library_call([&] { return state_->model.evaluate(texts, task_of(options)); });
  Evaluation evaluation{.total = scores_of(metrics.all), .window = metrics.window};
  for (const eval::Metrics& document : metrics.documents)
    evaluation.per_document.push_back(scores_of(document));
  return evaluation;
}

std::vector<Likelihood> Model::loglikelihood(const std::vector<Continuation>& requests,
                                             const EvalOptions& options) const {
  std::vector<ContextAndContinuation> pairs;
  pairs.reserve(requests.size());
  for (const Continuation& request : requests) pairs.push_back({request.context, request.continuation});
  std::vector<Likelihood> likelihoods;
  for (const SequenceScore score :
       as_library_call([&] { return state_->model.loglikelihood(pairs, task_of(options)); }))
    likelihoods.push_back({score.log_probability, score.is_greedy});
  return likelihoods;
}

}  // namespace tessera::v1

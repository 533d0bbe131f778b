// The results of `eval` that are a ranking: of several models, or of the parts of one.
#pragma once

#include <span>
#include <vector>

#include "base/log.h"
#include "commands/eval/records.h"
#include "eval/metrics.h"
#include "score/clustered_mean.h"
#include "views/ranking.h"
#include "views/summary.h"

namespace tessera {

// `fields`, followed by the model's name and size, and what was left out of its scheme.
views::SummaryFields with_model(views::SummaryFields fields, const ModelFacts& model);

// Each of `models` has its `metrics`.
views::Ranking rank_models(const EvalHead& head, std::span<const ModelFacts> models,
                           std::span<const eval::Metrics> metrics, eval::Protocol protocol);

// The KL of each part, over the tokens that the model's own KL covers.
class PartTotals {
 public:
  explicit PartTotals(const EvalHead& head) : head_(head), kls_(head.parts.size()) {}

  void add(const eval::ScoredRequest& scored);
  views::PartRanking rank(views::Ranking whole, Log& log) const;

 private:
  const EvalHead& head_;
  std::vector<ClusteredMean> kls_;
};

}  // namespace tessera

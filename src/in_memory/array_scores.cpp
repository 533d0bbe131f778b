#include "in_memory/array_scores.h"

namespace tessera {

ArrayScores score_arrays(const ScoreBatch& batch, const OutputHead& head, const ScoreSettings& settings,
                         const Context& context) {
  ArrayScores all{std::vector<float>(batch.targets.count())};
  ArrayScorer(settings, head, context).score(batch, 0, all.nll.size(), [&](const ScoreBlock& block) {
    const TargetScores scores = finish_block(block, batch.targets.shape, settings);
    for (std::size_t i = 0; i < scores.tokens.size(); ++i) {
      all.nll[block.first + block.scored[i]] = static_cast<float>(scores.tokens[i].nll);
      all.totals.add(scores.tokens[i]);
    }
  });
  return all;
}

}  // namespace tessera

// Cross-entropy from the arrays that a model wrote: the engine behind the `score` command and the library.
//
//   ArrayScorer scorer(settings, head, context);
//   scorer.score(batch, 0, batch.targets.count(), [&](const ScoreBlock& block) {
//     const TargetScores scores = finish_block(block, batch.targets.shape, settings);
//   });
#pragma once

#include <functional>
#include <optional>

#include "base/context.h"
#include "base/shard.h"
#include "score/pair_scorer.h"
#include "tensor/tensor.h"

namespace tessera {

// The range of a logit scale, a soft cap or the weight of z-loss, within which f32 arithmetic stays finite.
constexpr double kMinFactor = 1e-9;
constexpr double kMaxFactor = 1e9;

struct ScoreSettings {
  Precision precision = Precision::automatic;
  bool shift = false;  // position i predicts target i + 1
  std::int64_t ignore_index = -100;
  std::optional<std::uint64_t> vocab_size;
  double logit_scale = 1;
  std::optional<double> softcap;
  LossTerms loss;
  std::uint64_t token_tile = 0;
  std::uint64_t vocab_tile = 0;
  std::optional<std::uint64_t> top_k;  // asks for ranks and entropies too
  Shard vocab_shard;  // only this slice of the weights is read, and the targets' rows for ranks
};

// What turns hidden states into logits. Without weights, a batch holds the logits themselves.
struct OutputHead {
  std::optional<Tensor> weights;  // [V, D] or [D, V]
  std::optional<Tensor> bias;
};

struct ScoreBatch {
  struct Mask {
    Tensor values;
    bool is_attention;         // applies at the predicting position too
    bool is_numbered = false;  // any number but 0 is on
  };

  Tensor values;   // logits or hidden states, a row for each position
  Tensor targets;  // [N] for one sequence, or [B, S]; a position is an index into them
  std::vector<Mask> masks;
  std::optional<Tensor> baseline;          // a second model's `values`, in all batches or in none
  std::optional<Tensor> baseline_targets;  // those that were saved with it, which must match where both count

  // In packed rows, the ascending positions at which a document follows another.
  std::vector<std::uint64_t> document_starts;
};

// The result for consecutive positions of one batch. Where blocks end does not depend on the vocabulary
// shard, and a block needs no array, so it can be merged and finished on another machine.
struct ScoreBlock {
  std::uint64_t first = 0;
  std::string source;                 // what messages call the batch's logits or hidden states
  std::uint64_t vocabulary = 0;       // the size of the whole
  std::vector<std::int64_t> ids;      // for each position; -1 for padding and ignored targets
  std::vector<std::uint32_t> scored;  // the places in `ids` that count
  Partials partials;                  // for each of those
  std::string baseline_source;
  std::vector<std::uint32_t> document_starts;  // the batch's, as places in `ids`
};

struct Operands;

class ArrayScorer {
 public:
  using BlockSink = std::function<void(ScoreBlock&&)>;

  // Where `baseline` has no weights or no bias, a baseline uses the model's.
  ArrayScorer(const ScoreSettings& settings, OutputHead head, const Context& context,
              OutputHead baseline = {});

  // Checks that the arrays fit together, and scores the positions [begin, end).
  void score(const ScoreBatch& batch, std::uint64_t begin, std::uint64_t end, const BlockSink& take);

 private:
  void make_scorer(const Operands& operands, const std::optional<Operands>& baseline);
  Partials score_block(const ScoreBatch& batch, const ScoreBlock& block);

  ScoreSettings settings_;
  OutputHead head_;
  OutputHead baseline_head_;
  Context context_;
  std::unique_ptr<Scorer> scorer_;  // the first batch decides which of these two is made
  std::unique_ptr<PairScorer> pair_scorer_;
  std::uint64_t stored_vocabulary_ = 0;
};

// The scores of a block that covers the whole vocabulary. Fails, naming the row, where the logits held NaN.
TargetScores finish_block(const ScoreBlock& block, const Shape& targets, const ScoreSettings& settings);

// As in "row 1030 (sequence 1, position 6)".
std::string describe_row(const Shape& targets, std::uint64_t row);

}  // namespace tessera

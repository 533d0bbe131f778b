// The `score` command: cross-entropy from arrays that a model wrote. It is three steps, each callable alone:
//
//   score_locally()  gives partial results for a shard of the tokens and a shard of the vocabulary;
//   merge()          in score/partials.h, joins the partials of one piece across vocabulary shards, in order;
//   ScoreReport      takes whole pieces, in order, and writes the outputs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/shard.h"
#include "commands/context.h"
#include "commands/scoring_options.h"
#include "score/partials.h"
#include "tensor/tensor.h"
#include "tokenize/load.h"

namespace tessera {

struct ScoreOptions {
  std::vector<std::string> batches;
  std::string logits;
  std::string hidden;
  std::string weights;
  std::string bias;
  std::string targets;
  std::string mask;

  bool shift = false;
  bool no_shift = false;
  std::int64_t ignore_index = -100;
  std::optional<std::uint64_t> vocab_size;
  double logit_scale = 1;
  std::optional<double> softcap;
  LossTerms loss;
  std::uint64_t token_tile = 0;
  std::uint64_t vocab_tile = 0;

  ScoringOptions scoring;
  std::string per_token;
  TokenizerOptions tokenizer;
};

// The shape of each batch's targets: [N] for one sequence, or [B, S]. A position is an index into them.
using ScoreLayout = std::vector<Shape>;

// Consecutive positions of one batch. Where pieces end does not depend on the vocabulary shard, and a piece
// holds all that the report needs, so that the arrays may be on another machine by then.
struct ScorePiece {
  std::size_t batch = 0;
  std::uint64_t first = 0;
  std::string source;                 // what messages call the batch's logits or hidden states
  std::uint64_t vocabulary = 0;       // the size of the whole
  std::vector<std::int64_t> ids;      // for each position; -1 for padding and ignored targets
  std::vector<std::uint32_t> scored;  // the places in `ids` that count
  Partials partials;                  // for each of those
};

class ScoreInputs;

// The token shard is a part of all the batches' positions, end to end. Only the vocabulary shard's slice of
// the weights is read, and the targets' rows where a debug file wants ranks.
void score_locally(const ScoreOptions& options, ScoreInputs& inputs, Shard token_shard,
                   Shard vocabulary_shard, const CommandContext& context,
                   const std::function<void(ScorePiece&&)>& take);

void run_score(const ScoreOptions& options, const CommandContext& context);

}  // namespace tessera

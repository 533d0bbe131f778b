// Where tiles of logits come from. A source knows nothing of what is computed from them.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "linalg/widen.h"
#include "score/scorer.h"

namespace tessera {

struct TilePlan {
  std::size_t token_tile;
  std::size_t vocab_tile;
  std::size_t least_span;  // in entries of the vocabulary
  std::size_t max_tiles;   // of tokens in a round

  // If a task has at most this many tokens and one tile of the vocabulary, its logits stay valid until the
  // worker's next task.
  std::size_t lasting_tokens = SIZE_MAX;
};

// One thread's piece of work: a tile of tokens and a span of the vocabulary, which is a few tiles long.
struct TileTask {
  const MatrixView& rows;
  std::span<const Target> targets;
  std::size_t tile;         // of tokens, within the round
  std::size_t first_token;  // likewise
  std::size_t first_id;
  std::size_t end_id;
  std::size_t vocab_tile;
  std::size_t worker;
};

// Scaled and capped logits, [tokens, entries]. They are either one token's, side by side in f32, f16 or bf16,
// or those of up to kMaxPanelWidth tokens in f32, with the tokens side by side and padded to 16.
struct LogitTile {
  MatrixView logits;
  std::size_t first_token;  // within the task
  std::size_t first_id;
  const float* target_logits;           // one for each token, set only with ScorerOptions::details
  const LogitTile* baseline = nullptr;  // the same tile of a second model
};
using TileSink = std::function<void(const LogitTile&)>;

class LogitSource {
 public:
  virtual ~LogitSource() = default;
  virtual std::size_t vocabulary(const MatrixView& rows) const = 0;
  virtual TilePlan plan(const MatrixView& rows, std::size_t tokens) const = 0;
  virtual bool has_baseline() const { return false; }
  virtual void start_round(const MatrixView& /*rows*/, std::span<const Target> /*targets*/,
                           std::size_t /*token_tile*/) {}

  // Each token's tiles come in the order of their ids. Workers call this at the same time.
  virtual void produce(const TileTask& task, const TileSink& sink) = 0;

  // A source of approximate logits corrects the round's results here. They begin at `first`. Where it cannot
  // vouch for one, it sets sum_exp to NaN.
  virtual void finish_round(const MatrixView& /*rows*/, std::span<const Target> /*targets*/,
                            Partials& /*results*/, std::size_t /*first*/) {}
};

struct Head {
  // `stored_bias` is [1, V], or empty.
  Head(const MatrixView& stored_weights, const MatrixView& stored_bias, CpuLevel level)
      : weights(stored_weights), bias(stored_bias.columns) {
    widen(stored_bias, bias.data(), 0, level);
  }

  MatrixView weights;
  std::vector<float> bias;   // empty for none
  std::vector<float> shift;  // likewise. make_hidden_logits() adds it to each row of the weights

  const float* bias_from(std::size_t id) const { return bias.empty() ? nullptr : &bias[id]; }
};

std::unique_ptr<LogitSource> make_stored_logits(const ScorerOptions& options, ThreadPool& pool);

// Sources for hidden states. `head` must outlive them.
std::unique_ptr<LogitSource> make_hidden_logits(const Head& head, const MatmulBackend& backend,
                                                const ScorerOptions& options, ThreadPool& pool);
std::unique_ptr<LogitSource> make_screened_logits(const Head& head, const MatmulBackend& backend,
                                                  const ScorerOptions& options, ThreadPool& pool);

std::unique_ptr<Scorer> make_tiled_scorer(std::unique_ptr<LogitSource> source, const ScorerOptions& options,
                                          ThreadPool& pool);

}  // namespace tessera

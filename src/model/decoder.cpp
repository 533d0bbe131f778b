// This file schedules the steps of layer.h. All that lies between two attentions is one task for a block of
// rows, which stays in one core's cache from matmul to matmul, so the threads meet just twice a layer.
#include "model/decoder.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "linalg/widen.h"

namespace tessera {

// The threads of one forward pass. Their scratch space is freed at its end.
struct Decoder::Workers {
  // Calls work(first row, rows, scratch) on equal blocks, of which each thread gets equally many.
  void for_each_block(std::size_t rows,
                      const std::function<void(std::size_t, std::size_t, LayerScratch&)>& work) {
    constexpr std::size_t kGrain = 12;  // whole register tiles of the matmul kernels
    const std::size_t grains = divide_up(rows, kGrain);
    const std::size_t blocks = std::min(grains, divide_up(rows, best_rows * pool.size()) * pool.size());
    pool.for_each(blocks, [&](std::size_t block, std::size_t worker) {
      const std::size_t first = grains * block / blocks * kGrain;
      const std::size_t end = std::min(rows, grains * (block + 1) / blocks * kGrain);
      work(first, end - first, scratch[worker]);
    });
  }

  ThreadPool& pool;
  std::size_t best_rows;
  std::vector<LayerScratch> scratch{pool.size()};
};

Decoder::Decoder(ModelInfo info, DecoderConfig config, const WeightSource& weights, Precision precision)
    : info_(std::move(info)),
      config_(std::move(config)),
      precision_(precision),
      trunk_(weights.contains(config_.names.trunk + config_.names.final_norm + ".weight")
                 ? config_.names.trunk
                 : ""),
      final_norm_(weights, trunk_ + config_.names.final_norm, config_.width, config_.norm_epsilon) {
  // Of two tied weights, a file may keep either. Where it has both, transformers uses both.
  const ModuleNames& names = config_.names;
  const Shape table = {config_.vocabulary, config_.width};
  const std::string embeddings = trunk_ + names.token_embeddings + ".weight";
  const std::string head = names.head + ".weight";
  const bool only_head = config_.tied_head && weights.contains(head) && !weights.contains(embeddings);
  token_embeddings_ = weights.get(only_head ? head : embeddings, table);
  head_ = config_.tied_head && !weights.contains(head) ? token_embeddings_ : weights.get(head, table);
  position_embeddings_ =
      weights.get(trunk_ + names.position_embeddings + ".weight", {config_.positions, config_.width});

  const auto prefix = [&](std::size_t i) { return fmt::format("{}{}.{}.", trunk_, names.layers, i); };
  for (std::size_t i = 0; i < config_.layers; ++i) layers_.emplace_back(config_, i, weights, prefix(i));
  for (Layer& layer : layers_) std::ranges::copy(layer.linears(), std::back_inserter(unpacked_));
  if (weights.contains(prefix(config_.layers) + names.attention_norm + ".weight")) {
    fail("{}: has more layers than n_layer ({}) in config.json; correct it", info_.folder, config_.layers);
  }
  if (weights.contains(names.head + ".bias")) {
    fail("{}: lm_head.bias is not part of GPT-2; use tessera score with {}", info_.folder, setting("bias"));
  }
}

void Decoder::embed(const Batch& batch, std::size_t first, Rows out, LayerScratch& scratch) const {
  const MatrixView tokens = token_embeddings_.matrix();
  const MatrixView positions = position_embeddings_.matrix();
  const Rows position = scratch.normed.reset(1, out.width);
  for (std::size_t i = 0; i < out.count; ++i) {
    widen(tokens.row_range(batch.id(first + i), 1), out[i], out.stride);
    widen(positions.row_range(batch.position(first + i), 1), position.data, position.stride);
    std::transform(out[i], out[i] + out.width, position.data, out[i], std::plus());
  }
}

// Of the last layer's results, only those of the batch's outputs are needed.
void Decoder::attend(const Layer& layer, const Batch& batch, Rows qkv, Rows attended,
                     Workers& workers) const {
  workers.pool.for_each(batch.sequences().size() * config_.heads, [&](std::size_t task, std::size_t worker) {
    const Batch::Sequence& sequence = batch.sequences()[task / config_.heads];
    const Batch::Range asking = &layer == &layers_.back() ? sequence.outputs : sequence.own_rows;
    layer.attend(qkv, sequence.rows, task % config_.heads, attended.range(asking.first, asking.count),
                 workers.scratch[worker]);
  });
}

MatrixView Decoder::forward(const Batch& batch, ThreadPool& pool) {
  pool.for_each(unpacked_.size(), [&](std::size_t i, std::size_t) { unpacked_[i]->pack(precision_); });
  unpacked_.clear();

  Workers workers{pool, layers_[0].linears()[0]->backend().traits().row_block};
  RowBuffer buffers[3];
  const Rows outputs = outputs_.reset(batch.outputs().size(), config_.width);
  const Rows x = buffers[0].reset(batch.rows(), config_.width);
  const Rows qkv = buffers[1].reset(x.count, 3 * config_.width);
  const Rows attended = buffers[2].reset(std::max(x.count, outputs.count), config_.width);

  for (std::size_t i = 0; i < layers_.size(); ++i) {
    workers.for_each_block(x.count, [&](std::size_t first, std::size_t count, LayerScratch& scratch) {
      if (i == 0) embed(batch, first, x.range(first, count), scratch);
      if (i != 0) layers_[i - 1].finish(attended.range(first, count), x.range(first, count), scratch);
      layers_[i].project(x.range(first, count), qkv.range(first, count), scratch);
    });
    attend(layers_[i], batch, qkv, attended, workers);
  }
  workers.for_each_block(outputs.count, [&](std::size_t first, std::size_t count, LayerScratch& scratch) {
    const Rows block = outputs.range(first, count);
    gather(x, batch.outputs().subspan(first, count), block);
    layers_.back().finish(attended.range(first, count), block, scratch);
    final_norm_.apply(block, block);
  });
  return outputs.view();
}

}  // namespace tessera

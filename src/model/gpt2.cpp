// Only attention looks across rows. All that lies between two attentions is one task for a block of rows,
// which stays in one core's cache from product to product, so the threads meet just twice a layer.
#include "model/gpt2.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "linalg/widen.h"
#include "model/attention.h"
#include "model/layers.h"

namespace tessera {
namespace {

struct Layer {
  LayerNorm attention_norm;
  Linear query;  // apart from the other two, since the last layer needs it only for the outputs
  Linear key_value;
  Linear attention_out;
  LayerNorm mlp_norm;
  Linear mlp_in;
  Linear mlp_out;
};

Layer open_layer(const Checkpoint& checkpoint, const std::string& name, const Gpt2Config& config) {
  const std::size_t width = config.width;
  const Linear query_key_value(checkpoint, name + ".attn.c_attn", width, 3 * width);
  return {{checkpoint, name + ".ln_1", width, config.epsilon},
          query_key_value.slice(0, width),
          query_key_value.slice(width, 2 * width),
          {checkpoint, name + ".attn.c_proj", width, width},
          {checkpoint, name + ".ln_2", width, config.epsilon},
          {checkpoint, name + ".mlp.c_fc", width, config.inner_width, config.activation},
          {checkpoint, name + ".mlp.c_proj", config.inner_width, width}};
}

struct Worker {
  Matmul matmul;
  Attention attention;
  RowBuffer normed;
  RowBuffer inner;
};

// What one forward pass needs, and frees at its end.
struct Scratch {
  ThreadPool& pool;
  std::vector<Worker> workers{pool.size()};
  RowBuffer residual;
  RowBuffer queries;
  RowBuffer keys_values;
};

class Gpt2 final : public Model {
 public:
  Gpt2(ModelInfo info, const Gpt2Config& config, Checkpoint checkpoint, Precision precision);

  const ModelInfo& info() const override { return info_; }
  MatrixView head() const override { return head_.matrix(); }
  MatrixView forward(const Batch& batch, ThreadPool& pool) override;

 private:
  using BlockWork = std::function<void(std::size_t first, std::size_t count, Worker& worker)>;

  void pack_weights(ThreadPool& pool);
  void for_each_block(std::size_t rows, Scratch& scratch, const BlockWork& work) const;
  void embed(const Batch& batch, std::size_t first, Rows out, Worker& worker) const;
  void attend(const Batch& batch, std::size_t layer, Rows queries, Rows keys_values, Scratch& scratch) const;
  void finish_layer(const Layer& layer, Rows attended, Rows residual, Worker& worker) const;

  ModelInfo info_;
  Gpt2Config config_;
  Checkpoint checkpoint_;
  Precision precision_;
  std::string prefix_;
  Tensor token_embeddings_;
  Tensor position_embeddings_;
  Tensor head_;
  LayerNorm final_norm_;
  std::vector<Layer> layers_;
  bool packed_ = false;
  RowBuffer outputs_;
};

Gpt2::Gpt2(ModelInfo info, const Gpt2Config& config, Checkpoint checkpoint, Precision precision)
    : info_(std::move(info)),
      config_(config),
      checkpoint_(std::move(checkpoint)),
      precision_(precision),
      prefix_(checkpoint_.contains("transformer.wpe.weight") ? "transformer." : ""),
      final_norm_(checkpoint_, prefix_ + "ln_f", config.width, config.epsilon) {
  // Of two tied weights, a file may keep either. Where it has both, transformers uses both.
  const Shape table = {config.vocabulary, config.width};
  const std::string embeddings = prefix_ + "wte.weight";
  const std::string head = "lm_head.weight";
  const bool only_head = config.tied_head && checkpoint_.contains(head) && !checkpoint_.contains(embeddings);
  token_embeddings_ = checkpoint_.get(only_head ? head : embeddings, table);
  head_ = config.tied_head && !checkpoint_.contains(head) ? token_embeddings_ : checkpoint_.get(head, table);
  position_embeddings_ = checkpoint_.get(prefix_ + "wpe.weight", {config.positions, config.width});

  const auto layer_name = [&](std::size_t i) { return prefix_ + "h." + std::to_string(i); };
  for (std::size_t i = 0; i < config.layers; ++i)
    layers_.push_back(open_layer(checkpoint_, layer_name(i), config));
  if (checkpoint_.contains(layer_name(config.layers) + ".ln_1.weight")) {
    fail("{}: has more layers than n_layer ({}) in config.json; correct it", info_.folder, config.layers);
  }
  if (checkpoint_.contains("lm_head.bias")) {
    fail("{}: lm_head.bias is not part of GPT-2; use tessera score with --bias", info_.folder);
  }
}

void Gpt2::pack_weights(ThreadPool& pool) {
  constexpr Linear Layer::*kProducts[] = {&Layer::mlp_in, &Layer::mlp_out, &Layer::key_value, &Layer::query,
                                          &Layer::attention_out};
  pool.for_each(layers_.size() * std::size(kProducts), [&](std::size_t i, std::size_t) {
    (layers_[i % layers_.size()].*kProducts[i / layers_.size()]).pack(checkpoint_, precision_);
  });
  packed_ = true;
}

// Equal blocks, and equally many for each thread.
void Gpt2::for_each_block(std::size_t rows, Scratch& scratch, const BlockWork& work) const {
  ThreadPool& pool = scratch.pool;
  constexpr std::size_t kGrain = 12;  // whole register tiles of the product kernels
  const std::size_t grains = divide_up(rows, kGrain);
  const std::size_t rounds = divide_up(rows, layers_[0].query.backend().traits().row_block * pool.size());
  const std::size_t blocks = std::min(grains, rounds * pool.size());
  pool.for_each(blocks, [&](std::size_t block, std::size_t worker) {
    const std::size_t first = grains * block / blocks * kGrain;
    const std::size_t end = std::min(rows, grains * (block + 1) / blocks * kGrain);
    work(first, end - first, scratch.workers[worker]);
  });
}

void Gpt2::embed(const Batch& batch, std::size_t first, Rows out, Worker& worker) const {
  const MatrixView tokens = token_embeddings_.matrix();
  const MatrixView positions = position_embeddings_.matrix();
  const Rows position = worker.normed.reset(1, out.width);
  for (std::size_t i = 0; i < out.count; ++i) {
    widen(tokens.row_range(batch.id(first + i), 1), out[i], out.stride);
    widen(positions.row_range(batch.position(first + i), 1), position.data, position.stride);
    std::transform(out[i], out[i] + out.width, position.data, out[i], std::plus());
  }
}

void Gpt2::attend(const Batch& batch, std::size_t layer, Rows queries, Rows keys_values,
                  Scratch& scratch) const {
  const std::size_t size = config_.head_width();
  scratch.pool.for_each(batch.sequences().size() * config_.heads, [&](std::size_t task, std::size_t worker) {
    const Batch::Sequence& sequence = batch.sequences()[task / config_.heads];
    const Batch::Range asking = layer + 1 == layers_.size() ? sequence.outputs : sequence.own_rows;
    const std::size_t column = task % config_.heads * size;
    scratch.workers[worker].attention.attend(
        queries.range(asking.first, asking.count).columns(column, size), keys_values.columns(column, size),
        keys_values.columns(config_.width + column, size), sequence.rows, config_.attention_scale(layer));
  });
}

void Gpt2::finish_layer(const Layer& layer, Rows attended, Rows residual, Worker& worker) const {
  const Rows normed = worker.normed.reset(residual.count, config_.width);
  const Rows inner = worker.inner.reset(residual.count, config_.inner_width);
  layer.attention_out.add_to(attended, residual, worker.matmul);
  layer.mlp_norm.apply(residual, normed);
  layer.mlp_in.apply(normed, inner, worker.matmul);
  layer.mlp_out.add_to(inner, residual, worker.matmul);
}

MatrixView Gpt2::forward(const Batch& batch, ThreadPool& pool) {
  if (!packed_) pack_weights(pool);
  Scratch scratch{pool};
  const std::size_t width = config_.width;
  const Rows residual = scratch.residual.reset(batch.rows(), width);
  const Rows keys_values = scratch.keys_values.reset(batch.rows(), 2 * width);
  const Rows outputs = outputs_.reset(batch.outputs().size(), width);
  const Rows queries = scratch.queries.reset(std::max(residual.count, outputs.count), width);

  for (std::size_t i = 0; i < layers_.size(); ++i) {
    const Layer& layer = layers_[i];
    const bool is_last = i + 1 == layers_.size();
    for_each_block(residual.count, scratch, [&](std::size_t first, std::size_t count, Worker& worker) {
      const Rows block = residual.range(first, count);
      if (i == 0) embed(batch, first, block, worker);
      if (i != 0) finish_layer(layers_[i - 1], queries.range(first, count), block, worker);
      const Rows normed = worker.normed.reset(count, width);
      layer.attention_norm.apply(block, normed);
      layer.key_value.apply(normed, keys_values.range(first, count), worker.matmul);
      if (!is_last) layer.query.apply(normed, queries.range(first, count), worker.matmul);
    });
    if (!is_last) attend(batch, i, queries, keys_values, scratch);
  }

  // Once the last layer has its keys and values, only the outputs' rows matter.
  const Layer& last = layers_.back();
  for_each_block(outputs.count, scratch, [&](std::size_t first, std::size_t count, Worker& worker) {
    for (std::size_t i = first; i < first + count; ++i)
      std::copy_n(residual[batch.outputs()[i]], width, outputs[i]);
    const Rows normed = worker.normed.reset(count, width);
    last.attention_norm.apply(outputs.range(first, count), normed);
    last.query.apply(normed, queries.range(first, count), worker.matmul);
  });
  attend(batch, layers_.size() - 1, queries, keys_values, scratch);
  for_each_block(outputs.count, scratch, [&](std::size_t first, std::size_t count, Worker& worker) {
    const Rows block = outputs.range(first, count);
    finish_layer(last, queries.range(first, count), block, worker);
    final_norm_.apply(block, block);
  });
  return outputs.view();
}

}  // namespace

std::unique_ptr<Model> make_gpt2(ModelInfo info, const Gpt2Config& config, Checkpoint checkpoint,
                                 Precision precision) {
  return std::make_unique<Gpt2>(std::move(info), config, std::move(checkpoint), precision);
}

}  // namespace tessera

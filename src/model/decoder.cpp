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

Decoder::Decoder(ModelInfo info, DecoderConfig config, Weights& weights, Precision precision,
                 std::function<void()> before_layer)
    : info_(std::move(info)),
      config_(std::move(config)),
      before_layer_(std::move(before_layer)),
      backend_(choose_backend(precision)),
      rotary_(config_.rope),
      sliding_rotary_(config_.sliding_rope.value_or(Rope())),
      final_norm_(config_, weights, config_.names.final_norm, config_.width) {
  // Of two tied weights, a file may keep either. Where it has both, transformers uses both.
  const ModuleNames& names = config_.names;
  const Shape table = {config_.vocabulary, config_.width};
  const std::string embeddings = names.token_embeddings + ".weight";
  const std::string head = names.head + ".weight";
  const bool only_head = config_.tied_head && weights.contains(head) && !weights.contains(embeddings);
  token_embeddings_ = weights.take(only_head ? head : embeddings, table);
  head_ = config_.tied_head && !weights.contains(head) ? token_embeddings_ : weights.take(head, table);
  if (!names.position_embeddings.empty()) {
    position_embeddings_ =
        weights.take(names.position_embeddings + ".weight", {config_.positions, config_.width});
  }

  for (std::size_t i = 0; i < config_.layers; ++i) {
    layers_.emplace_back(config_, i, weights,
                         config_.slides(i) && config_.sliding_rope ? sliding_rotary_ : rotary_);
  }
  if (weights.contains(names.head + ".bias")) {
    fail("{}: {}.bias is not part of this architecture; use tessera score with {}", info_.path, names.head,
         setting("bias"));
  }
  weights.refuse_unused();
}

// Packed copies save a little work in each batch. But a large model is better left in its file, whose pages
// processes share, and which the system can drop and read again.
void Decoder::prepare(ThreadPool& pool) {
  constexpr std::size_t kMaxCopiedBytes = std::size_t{4} << 30;
  std::vector<Linear*> linears;
  for (Layer& layer : layers_) std::ranges::copy(layer.linears(), std::back_inserter(linears));
  std::size_t bytes = 0;
  for (const Linear* linear : linears) bytes += linear->stored_bytes();
  pool.for_each(linears.size(),
                [&](std::size_t i, std::size_t) { linears[i]->prepare(backend_, bytes <= kMaxCopiedBytes); });
  prepared_ = true;
}

void Decoder::embed(const Batch& batch, std::size_t first, Rows out, LayerScratch& scratch) const {
  const MatrixView tokens = token_embeddings_.matrix();
  const Rows position = scratch.normed.reset(1, out.width);
  for (std::size_t i = 0; i < out.count; ++i) {
    const std::span row(out[i], out.width);
    widen(tokens.row_range(batch.id(first + i), 1), row.data(), out.stride);
    for (float& value : row) value *= config_.embedding_scale;
    if (!position_embeddings_) continue;
    widen(position_embeddings_->matrix().row_range(batch.positions()[first + i], 1), position.data,
          position.stride);
    add_to(row, position.data, cpu_level());
  }
}

// A task is one group of heads for a run of tokens, so that even one sequence keeps many threads busy. Later
// runs cost more, and go first.
void Decoder::attend(const Layer& layer, const Batch& batch, const Projections& projections, Rows attended,
                     Workers& workers) const {
  struct Task {
    std::span<const std::uint32_t> rows;
    std::size_t group;
    Rows out;
  };
  constexpr std::size_t kRun = 2 * kAttentionGrain;
  std::vector<Task> tasks;
  for (const Batch::Sequence& sequence : batch.sequences()) {
    const Batch::Range asking = sequence.own_rows;
    for (std::size_t group = 0; group < config_.key_value_heads; ++group) {
      for (std::size_t later = 0; later < asking.count; later += kRun) {
        const std::size_t count = std::min(kRun, asking.count - later);
        tasks.push_back({std::span(sequence.rows).first(sequence.rows.size() - later), group,
                         attended.range(asking.first + asking.count - later - count, count)});
      }
    }
  }
  workers.pool.for_each(tasks.size(), [&](std::size_t i, std::size_t worker) {
    layer.attend(projections, tasks[i].rows, tasks[i].group, tasks[i].out, workers.scratch[worker]);
  });
}

MatrixView Decoder::forward(const Batch& batch, ThreadPool& pool) {
  if (!prepared_) prepare(pool);
  for (const Batch::Sequence& sequence : batch.sequences()) {
    rotary_.extend(sequence.rows.size());
    sliding_rotary_.extend(sequence.rows.size());
  }

  Workers workers{pool, backend_.traits().row_block};
  RowBuffer buffers[4];
  const Rows outputs = outputs_.reset(batch.outputs().size(), config_.width);
  const Rows x = buffers[0].reset(batch.rows(), config_.width);
  const Rows attended = buffers[1].reset(std::max(x.count, outputs.count), config_.query_width());
  const Rows heads = buffers[2].reset(2 * config_.key_value_heads * x.count, config_.head_width);
  Projections projections{.queries = buffers[3].reset(x.count, config_.query_width())};
  for (std::size_t head = 0; head < config_.key_value_heads; ++head) {
    projections.keys.push_back(heads.range(2 * head * x.count, x.count));
    projections.values.push_back(heads.range((2 * head + 1) * x.count, x.count));
  }

  for (std::size_t i = 0; i < layers_.size(); ++i) {
    if (before_layer_) before_layer_();
    workers.for_each_block(x.count, [&](std::size_t first, std::size_t count, LayerScratch& scratch) {
      const Rows block = x.range(first, count);
      if (i == 0) embed(batch, first, block, scratch);
      if (i != 0) layers_[i - 1].finish(attended.range(first, count), block, scratch);
      layers_[i].project(block, batch.positions().subspan(first, count), projections, first, scratch);
    });
    attend(layers_[i], batch, projections, attended, workers);
  }
  workers.for_each_block(outputs.count, [&](std::size_t first, std::size_t count, LayerScratch& scratch) {
    const Rows block = outputs.range(first, count);
    for (std::size_t i = 0; i < count; ++i) std::copy_n(x[batch.outputs()[first + i]], x.width, block[i]);
    RowBuffer buffer;
    const Rows own = buffer.reset(count, attended.width);
    for (std::size_t i = 0; i < count; ++i)
      std::copy_n(attended[batch.outputs()[first + i]], own.width, own[i]);
    layers_.back().finish(own, block, scratch);
    final_norm_.apply(block, block);
  });
  return outputs.view();
}

}  // namespace tessera

#include "model/decoder.h"

#include <utility>

#include "base/error.h"
#include "linalg/widen.h"

namespace tessera {
namespace {

// Of two tied weights, a file may keep either. Where it has both, transformers uses both.
WeightMatrix take_table(const DecoderConfig& config, Weights& weights, const std::string& name,
                        const std::string& twin) {
  const bool borrows =
      config.tied_head && !weights.contains(name + ".weight") && weights.contains(twin + ".weight");
  return weights.take_table(borrows ? twin : name, {config.vocabulary, config.width});
}

}  // namespace

Decoder::Decoder(ModelInfo info, const DecoderConfig& config, Weights& weights, Precision precision,
                 std::function<void()> before_layer)
    : info_(std::move(info)),
      before_layer_(std::move(before_layer)),
      backend_(choose_backend(precision)),
      tokens_{take_table(config, weights, config.names.token_embeddings, config.names.head),
              config.embedding_scale},
      head_(take_table(config, weights, config.names.head, config.names.token_embeddings)) {
  const ModuleNames& names = config.names;
  const Modules modules{weights, store_, config.style, config.width};
  if (!names.position_embeddings.empty())
    positions_ =
        Embedding{weights.take(names.position_embeddings + ".weight", {config.positions, config.width})};
  for (std::size_t i = 0; i < config.layers.size(); ++i)
    layers_.emplace_back(config.layers[i], modules.within(fmt::format("{}.{}", names.layers, i)),
                         i + 1 == config.layers.size());
  final_norm_ = modules.norm(names.final_norm, config.width);
  final_norm_.scale(config.logit_scale);
  if (weights.contains(names.head + ".bias")) {
    fail("{}: {}.bias is not part of this architecture; use tessera score with {}", info_.path, names.head,
         setting("bias"));
  }
  for (const std::string& start : names.left_out) weights.leave_out(start);
  weights.refuse_unused();
}

// Packed copies save a little work in each batch. But a large model is better left in its file, whose pages
// processes share, and which the system can drop and read again.
void Decoder::prepare(Workspace& workspace) {
  if (prepared_) return;
  constexpr std::size_t kMaxCopiedBytes = std::size_t{4} << 30;
  std::size_t bytes = 0;
  for (const Linear& linear : store_.linears) bytes += linear.stored_bytes();
  workspace.for_each(store_.linears.size(), [&](std::size_t i, Scratch&) {
    store_.linears[i].prepare(backend_, bytes <= kMaxCopiedBytes);
  });
  prepared_ = true;
}

Pass Decoder::start(const Batch& batch, Workspace& workspace) const {
  Pass pass(batch, head().columns);
  workspace.for_each_block(batch.rows(), [&](const Block& block) {
    const Rows position = block.scratch.normed.reset(1, pass.x().width);
    for (std::size_t row = block.first; row < block.first + block.count; ++row) {
      tokens_.look_up(batch.id(row), pass.x().row(row));
      if (!positions_) continue;
      positions_->look_up(batch.position(row), position.row(0));
      add_to(pass.x().row(row), position.data, cpu_level());
    }
  });
  return pass;
}

void Decoder::advance(Pass& pass, Workspace& workspace) {
  prepare(workspace);
  if (before_layer_) before_layer_();
  layers_[pass.next_layer()].advance(pass, workspace);
}

MatrixView Decoder::finish(Pass& pass, Workspace& workspace) const {
  workspace.for_each_block(pass.x().count,
                           [&](const Block& block) { final_norm_.apply(block.of(pass.x())); });
  return pass.x().view();
}

MatrixView Decoder::forward(const Batch& batch, ThreadPool& pool) {
  Workspace workspace(pool, backend_);
  pass_.reset();
  Pass& pass = pass_.emplace(start(batch, workspace));
  while (pass.next_layer() < layers()) advance(pass, workspace);
  return finish(pass, workspace);
}

}  // namespace tessera

#include "model/decoder.h"

#include <algorithm>
#include <utility>
#include <variant>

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
                 std::uint64_t memory)
    : info_(std::move(info)),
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
  info_.bytes = weights.bytes_taken();
  info_.weights = weights.values_taken();

  for (const Linear& linear : store_.linears) store_.pager.add(linear.weights());
  store_.pager.add(head_);
  store_.token_tables.push_back(tokens_.table);
  passes_.resize(layers());
  claim_.emplace(needs(config), memory);
}

MemoryClaim::Needs Decoder::needs(const DecoderConfig& config) const {
  MemoryClaim::Needs needs{.weights = store_.pager.bytes(0, store_.pager.size()),
                           .kept_row = config.width * sizeof(float)};
  for (const WeightMatrix& table : store_.token_tables)
    needs.weights += table.view().data == head().data ? 0 : table.bytes();
  for (std::size_t i = 0; i < layers(); ++i) {
    needs.scratch_row = std::max<std::uint64_t>(needs.scratch_row, layers_[i].scratch_bytes());
    if (const auto* experts = std::get_if<ExpertsSpec>(&config.layers[i].feed_forward))
      needs.sparsity = std::max(needs.sparsity, experts->count / experts->active);
  }
  return needs;
}

// It has room for the layer in use and for the next, if memory allows. Other models may have been opened or
// closed since the last pass.
void Decoder::choose_window() const {
  std::uint64_t largest = 0;
  for (const Layer& layer : layers_)
    largest = std::max(largest, store_.pager.bytes(layer.first_place(), layer.end_place()));
  store_.pager.set_window(claim_->fits() ? 0 : std::min(2 * largest, claim_->weight_window()));
}

// Packed copies save a few percent of each pass, but filling their pages can cost a third of one. So they
// wait until a run has proved long, unless the back end would pack again for every few rows. A large model is
// better left in its file, whose pages processes share, and which the system can drop and read again.
void Decoder::prepare(std::size_t layer, Workspace& workspace) {
  constexpr std::uint64_t kMaxCopiedBytes = std::uint64_t{4} << 30;
  const std::size_t passes_before_copy = backend_.long_row_block() > backend_.traits().row_tile ? 2 : 0;
  const std::size_t pass = passes_[layer]++;
  const bool may_copy = pass == passes_before_copy && claim_->fits() &&
                        store_.pager.bytes(0, store_.linears.size()) <= kMaxCopiedBytes;
  if (pass != 0 && !may_copy) return;
  const std::size_t first = layers_[layer].first_place();
  workspace.for_each(layers_[layer].end_place() - first,
                     [&](std::size_t i, Scratch&) { store_.linears[first + i].prepare(backend_, may_copy); });
}

Pass Decoder::start(const Batch& batch, Workspace& workspace) const {
  choose_window();
  if (store_.pager.is_on()) {
    store_.pager.turn_to(0);
    // Left to a page fault, each row would bring many of its neighbours from the disk.
    for (const WeightMatrix& table : store_.token_tables) {
      table.release();
      for (std::size_t row = 0; row < batch.rows(); ++row) prefetch(table.rows(batch.id(row), 1));
    }
  }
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
  choose_window();  // the pass may have started in another model
  prepare(pass.next_layer(), workspace);
  layers_[pass.next_layer()].advance(pass, workspace);
}

MatrixView Decoder::finish(Pass& pass, Workspace& workspace) const {
  store_.pager.turn_to(store_.linears.size());
  workspace.for_each_block(pass.x().count,
                           [&](const Block& block) { final_norm_.apply(block.of(pass.x())); });
  store_.pager.wait();
  return pass.x().view();
}

MatrixView Decoder::forward(const Batch& batch, ThreadPool& pool, const PassProgress& progress) {
  pass_.reset();
  Workspace workspace(pool, backend_, [&] {
    // The head, which comes after the pass, counts as one more layer.
    if (progress)
      progress(pass_ ? static_cast<double>(pass_->next_layer()) / static_cast<double>(layers() + 1) : 0);
  });
  Pass& pass = pass_.emplace(start(batch, workspace));
  while (pass.next_layer() < layers()) advance(pass, workspace);
  return finish(pass, workspace);
}

void Decoder::release() {
  pass_.reset();
  for (Linear& linear : store_.linears) linear.release();
  for (const WeightMatrix& table : store_.token_tables) table.release();
  head_.release();
  passes_.assign(layers(), 0);
}

}  // namespace tessera

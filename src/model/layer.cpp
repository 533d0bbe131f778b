#include "model/layer.h"

#include <algorithm>

namespace tessera {

Layer::Layer(const LayerSpec& spec, const Modules& modules, bool is_last)
    : store_(modules.store),
      width_(modules.width),
      first_place_(modules.place()),
      around_mixer_(spec.around_mixer, modules),
      mixer_(std::visit([&](const auto& kind) { return open_mixer(kind, modules); }, spec.mixer)),
      feed_forward_place_(modules.place()),
      around_feed_forward_(spec.around_feed_forward, modules),
      feed_forward_(
          std::visit([&](const auto& kind) { return open_feed_forward(kind, modules); }, spec.feed_forward)),
      around_layer_input_(spec.layer_input ? spec.layer_input->around : ResidualSpec(), modules),
      layer_input_(spec.layer_input ? open_feed_forward(*spec.layer_input, modules) : nullptr),
      end_place_(modules.place()),
      gain_(spec.gain.empty() ? 1 : modules.values(spec.gain, {1})[0]),
      parallel_(spec.parallel),
      is_last_(is_last) {}

// A mixer holds what its linears give, and about as much again. Experts hold three rows for each, and the
// threads together may hold the gates and values of all rows.
std::size_t Layer::scratch_bytes() const {
  std::size_t mixed = 0;
  std::size_t widest = 0;
  for (std::size_t i = first_place_; i < feed_forward_place_; ++i) mixed += store_.linears[i].outputs();
  for (std::size_t i = feed_forward_place_; i < end_place_; ++i)
    widest = std::max(widest, store_.linears[i].outputs());
  return (2 * mixed + 3 * width_ + 2 * widest) * sizeof(float);
}

void Layer::advance(Pass& pass, Workspace& workspace) const {
  const Step mixing{pass, workspace, around_mixer_, is_last_};
  const Step feeding{pass, workspace, around_feed_forward_, is_last_};

  store_.pager.turn_to(first_place_);
  const Rows mixed = mixer_ ? mixer_->mix(mixing) : Rows();
  const auto add_mixed = [&](const Block& block) {
    const auto outputs = pass.batch().outputs();
    const Rows own = is_last_
                         ? gather_rows(mixed, outputs.subspan(block.first, block.count), block.scratch.wide)
                         : block.of(mixed);
    around_mixer_.add(mixer_->output(), own, block.of(pass.x()), block.scratch);
  };
  if (is_last_) pass.keep_outputs();
  if (parallel_) feed_forward_->apply(feeding);
  if (mixer_) mixing.for_each_block(add_mixed);
  workspace.recycle();

  store_.pager.turn_to(feed_forward_place_);
  if (feed_forward_ && !parallel_) feed_forward_->apply(feeding);
  if (layer_input_) layer_input_->apply({pass, workspace, around_layer_input_, is_last_});
  if (gain_ != 1) feeding.for_each_block([&](const Block& block) { scale_rows(block.of(pass.x()), gain_); });
  workspace.recycle();
  pass.finish_layer();
}

}  // namespace tessera

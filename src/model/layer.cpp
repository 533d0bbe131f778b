#include "model/layer.h"

namespace tessera {

Layer::Layer(const LayerSpec& spec, const Modules& modules, bool is_last)
    : around_mixer_(spec.around_mixer, modules),
      mixer_(std::visit([&](const auto& kind) { return open_mixer(kind, modules); }, spec.mixer)),
      around_feed_forward_(spec.around_feed_forward, modules),
      feed_forward_(
          std::visit([&](const auto& kind) { return open_feed_forward(kind, modules); }, spec.feed_forward)),
      parallel_(spec.parallel),
      is_last_(is_last) {}

void Layer::advance(Pass& pass, Workspace& workspace) const {
  const Step mixing{pass, workspace, around_mixer_, is_last_};
  const Step feeding{pass, workspace, around_feed_forward_, is_last_};

  const Rows mixed = mixer_->mix(mixing);
  if (is_last_) pass.keep_outputs();
  if (parallel_) feed_forward_->apply(feeding);
  mixing.for_each_block([&](const Block& block) {
    const Rows own = is_last_ ? gather_rows(mixed, pass.batch().outputs().subspan(block.first, block.count),
                                            block.scratch.wide)
                              : block.of(mixed);
    around_mixer_.add(mixer_->output(), own, block.of(pass.x()), block.scratch);
  });
  workspace.recycle();
  if (!parallel_) feed_forward_->apply(feeding);
  workspace.recycle();
  pass.finish_layer();
}

}  // namespace tessera

// A layer is a mixer, which looks across tokens, and a feed-forward, which does not. It may lack either.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/feed_forwards/feed_forward.h"
#include "model/mixers/mixer.h"

namespace tessera {

struct LayerSpec {
  MixerSpec mixer;
  ResidualSpec around_mixer;
  FeedForwardSpec feed_forward;
  ResidualSpec around_feed_forward;
  bool parallel = false;                      // the feed-forward reads the layer's input, as the mixer does
  std::optional<LayerInputSpec> layer_input;  // a third branch
  std::string gain;                           // a tensor of one number that multiplies the output, if any

  AttentionSpec& attention() { return std::get<AttentionSpec>(mixer); }
  DenseSpec& dense() { return std::get<DenseSpec>(feed_forward); }
};

class Layer {
 public:
  Layer(const LayerSpec& spec, const Modules& modules, bool is_last);

  void advance(Pass& pass, Workspace& workspace) const;

  // Where its linears lie in the model's store.
  std::size_t first_place() const { return first_place_; }
  std::size_t end_place() const { return end_place_; }

  // An upper estimate of the workspace that each row of a batch takes, in bytes.
  std::size_t scratch_bytes() const;

 private:
  ModuleStore& store_;
  std::size_t width_;
  std::size_t first_place_;
  Residual around_mixer_;
  std::unique_ptr<Mixer> mixer_;
  std::size_t feed_forward_place_;
  Residual around_feed_forward_;
  std::unique_ptr<FeedForward> feed_forward_;
  Residual around_layer_input_;
  std::unique_ptr<FeedForward> layer_input_;
  std::size_t end_place_;
  float gain_;
  bool parallel_;
  bool is_last_;
};

}  // namespace tessera

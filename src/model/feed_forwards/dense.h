// A multi-layer perceptron.
#pragma once

#include "model/feed_forwards/feed_forward.h"

namespace tessera {

class Dense final : public FeedForward {
 public:
  Dense(const DenseSpec& spec, const Modules& layer);

  // With `interleaved`, `in` gives gates and values in turns.
  Dense(const DenseSpec& spec, Linears in, const Linear& out, bool interleaved);

  void apply(const Step& step) const override;

  // The two halves of it. The hidden units are in scratch.wide.
  Rows hidden(Rows in, Scratch& scratch) const;
  const Linear& output() const { return *out_; }

 private:
  Linears in_;
  const Linear* out_;
  Activation gate_;  // none if there is no gate
  float limit_;
  bool interleaved_;
};

}  // namespace tessera

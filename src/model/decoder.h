// The one decoder that every family runs on: embeddings, layers and a last norm.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "model/decoder_config.h"
#include "model/model.h"

namespace tessera {

class Decoder final : public Model {
 public:
  Decoder(ModelInfo info, const DecoderConfig& config, Weights& weights, Precision precision,
          std::function<void()> before_layer);

  const ModelInfo& info() const override { return info_; }
  MatrixView head() const override { return head_.view(); }
  MatrixView forward(const Batch& batch, ThreadPool& pool) override;

  // forward() in steps: start(), advance() for each layer, and finish(), whose result lasts as the pass does.
  const MatmulBackend& backend() const { return backend_; }
  std::size_t layers() const { return layers_.size(); }
  Pass start(const Batch& batch, Workspace& workspace) const;
  void advance(Pass& pass, Workspace& workspace);
  MatrixView finish(Pass& pass, Workspace& workspace) const;

 private:
  void prepare(Workspace& workspace);

  ModelInfo info_;
  std::function<void()> before_layer_;
  const MatmulBackend& backend_;
  Embedding tokens_;
  std::optional<Embedding> positions_;
  WeightMatrix head_;
  ModuleStore store_;
  std::vector<Layer> layers_;
  Norm final_norm_;
  bool prepared_ = false;
  std::optional<Pass> pass_;  // of the last forward()
};

}  // namespace tessera

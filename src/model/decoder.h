// The one decoder-only transformer that every family runs on.
#pragma once

#include "model/layer.h"
#include "model/model.h"

namespace tessera {

class Decoder final : public Model {
 public:
  Decoder(ModelInfo info, DecoderConfig config, Weights& weights, Precision precision,
          std::function<void()> before_layer);

  const ModelInfo& info() const override { return info_; }
  MatrixView head() const override { return head_.matrix(); }
  MatrixView forward(const Batch& batch, ThreadPool& pool) override;

 private:
  struct Workers;

  void prepare(ThreadPool& pool);
  void embed(const Batch& batch, std::size_t first, Rows out, LayerScratch& scratch) const;
  void attend(const Layer& layer, const Batch& batch, const Projections& projections, Rows attended,
              Workers& workers) const;

  ModelInfo info_;
  DecoderConfig config_;
  std::function<void()> before_layer_;
  const MatmulBackend& backend_;
  RotaryTable rotary_;
  RotaryTable sliding_rotary_;
  Norm final_norm_;
  Tensor token_embeddings_;
  std::optional<Tensor> position_embeddings_;
  Tensor head_;
  std::vector<Layer> layers_;
  bool prepared_ = false;
  RowBuffer outputs_;
};

}  // namespace tessera

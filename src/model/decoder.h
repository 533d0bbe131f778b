// The one decoder that every family runs on: embeddings, layers and a last norm.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/cgroup.h"
#include "model/decoder_config.h"
#include "model/memory_claim.h"
#include "model/model.h"

namespace tessera {

class Decoder final : public Model {
 public:
  // `memory` is how many bytes the process may fill.
  Decoder(ModelInfo info, const DecoderConfig& config, Weights& weights, Precision precision,
          std::uint64_t memory = available_memory());

  const ModelInfo& info() const override { return info_; }
  MatrixView head() const override { return head_.view(); }
  std::size_t pass_rows(std::size_t threads) const override { return claim_->pass_rows(threads); }
  MatrixView forward(const Batch& batch, ThreadPool& pool, const PassProgress& progress) override;
  void release() override;

  // forward() in steps: start(), advance() for each layer, and finish(), whose result lasts as the pass does.
  const MatmulBackend& backend() const { return backend_; }
  std::size_t layers() const { return layers_.size(); }
  Pass start(const Batch& batch, Workspace& workspace) const;
  void advance(Pass& pass, Workspace& workspace);
  MatrixView finish(Pass& pass, Workspace& workspace) const;

 private:
  MemoryClaim::Needs needs(const DecoderConfig& config) const;
  void choose_window() const;
  void prepare(std::size_t layer, Workspace& workspace);

  ModelInfo info_;
  const MatmulBackend& backend_;
  Embedding tokens_;
  std::optional<Embedding> positions_;
  WeightMatrix head_;
  mutable ModuleStore store_;  // a pass moves its pager
  std::vector<Layer> layers_;
  Norm final_norm_;
  std::vector<std::size_t> passes_;  // how many each layer has had
  std::optional<MemoryClaim> claim_;
  std::optional<Pass> pass_;  // of the last forward()
};

}  // namespace tessera

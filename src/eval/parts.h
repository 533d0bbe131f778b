// Where a model lost what it lost. For each part of it, this runs the baseline with that part alone taken
// from the model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "model/model.h"

namespace tessera {
class Graft;
}

namespace tessera::eval {

// Tensors outside the layers are parts of their own in each of these.
enum class Division : std::uint8_t { none, kind, layer, tensor };

struct Part {
  std::string name;     // as in GGUF: "ffn_down", "blk.3" or "blk.3.ffn_down"
  std::string pattern;  // a regular expression for the names of its tensors
  std::uint64_t bytes = 0;
  std::uint64_t baseline_bytes = 0;
  bool differs = false;  // otherwise it is never run
};

class Parts {
 public:
  // The names and their bases are as for open_model(). Fails unless the two have the same architecture.
  Parts(const std::string& baseline, const std::string& baseline_base, const std::string& model,
        const std::string& base, Division division, Precision precision);
  ~Parts();

  const std::vector<Part>& list() const { return parts_; }

  // `take` gets each part that differs, with the head and the final hidden states that it leads to.
  // `before_task` is called many times a second, and may throw to stop the work.
  using Take = std::function<void(std::size_t part, const Model& grafted, const MatrixView& hidden)>;
  void run(const Batch& batch, ThreadPool& pool, const std::function<void()>& before_task,
           const Take& take) const;

 private:
  // Stage 0 is the embedding, stage 1 the first layer, and the stage after the last layer is the head.
  struct Run {
    std::size_t part;
    std::size_t first_stage;
    std::vector<std::string> tensors;
  };

  std::unique_ptr<Graft> graft_;
  Precision precision_;
  std::vector<Part> parts_;
  std::vector<Run> runs_;  // by their first stage
};

}  // namespace tessera::eval

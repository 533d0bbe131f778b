// A baseline with some of its weights taken from another copy of the same model, such as a quantized one.
// Either may be a folder, an adapter or a GGUF file.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "model/checkpoint.h"
#include "model/sources/common_layout.h"

namespace tessera {

class Graft {
 public:
  // A module's tensors. All experts of a layer are one module.
  struct Part {
    std::string name;  // GGUF's, such as "blk.3.ffn_down"
    std::size_t bytes = 0;
    std::size_t baseline_bytes = 0;
    bool differs = false;  // in its values, whatever their type
    bool is_matrix = false;
  };

  // Fails unless the two have the same modules, of the same sizes.
  Graft(const Checkpoint& baseline, const Checkpoint& model);

  const std::vector<Part>& parts() const { return parts_; }

  // The baseline, with its own config, and with the model's weights for the chosen parts.
  Checkpoint with(const std::function<bool(std::string_view part)>& chosen) const;

 private:
  void pair_tables();
  std::string part_of(const std::string& tensor) const;

  Checkpoint empty_;  // the baseline without its weights
  CommonTensors baseline_;
  CommonTensors model_;
  bool is_tied_ = false;
  std::vector<Part> parts_;
};

}  // namespace tessera

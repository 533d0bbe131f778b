// The weights in a checkpoint's folder: one safetensors file, or several with an index.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/weight_source.h"
#include "tensor/array_file.h"

namespace tessera {

class Checkpoint final : public WeightSource {
 public:
  explicit Checkpoint(const std::string& folder);

  bool contains(std::string_view name) const override { return homes_.contains(name); }
  Tensor get(std::string_view name, const Shape& shape) const override;

  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::string folder_;
  std::vector<std::string> paths_;
  std::vector<ArrayFile> files_;
  std::map<std::string, std::size_t, std::less<>> homes_;  // each weight's file
};

// Refuses a file, or a folder's file, that PyTorch saved as a pickle.
void refuse_pickle(const std::string& path);

}  // namespace tessera

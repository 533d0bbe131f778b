// The weights in a checkpoint's folder: one safetensors file, or several with an index.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/input_file.h"
#include "tensor/array_file.h"

namespace tessera {

class Checkpoint {
 public:
  explicit Checkpoint(const std::string& folder);

  bool contains(std::string_view name) const { return homes_.contains(name); }

  // Fails unless the weight is there, holds real numbers and has that shape. It lives as long as this object.
  Tensor get(std::string_view name, const Shape& shape) const;

  // Drops a weight that has been copied from this process's memory. Any thread may call it.
  void release(const Tensor& weight) const;

  const std::string& folder() const { return folder_; }
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  struct File {
    explicit File(const std::string& path) : mapped(path), arrays(path, mapped.bytes()) {}
    MappedFile mapped;
    ArrayFile arrays;
  };

  std::string folder_;
  std::vector<std::string> paths_;
  std::vector<std::unique_ptr<File>> files_;
  std::map<std::string, const File*, std::less<>> homes_;
};

// The files that a model.safetensors.index.json names, each once.
std::vector<std::string> parse_checkpoint_index(std::string_view json);

// Refuses a file, or a folder's file, that PyTorch saved as a pickle.
void refuse_pickle(const std::string& path);

}  // namespace tessera

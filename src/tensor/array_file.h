// The arrays of an npy, npz or safetensors file, which is recognised by its content. Pickles are refused.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/tensor.h"

namespace tessera {

// Each array's name, and how to get it. That may be slow (npz inflates) or fail (an unsupported type), so it
// waits until the array is wanted.
using ArrayIndex = std::map<std::string, std::function<Tensor()>, std::less<>>;

class ArrayFile {
 public:
  // Maps the file; "-" is standard input.
  explicit ArrayFile(const std::string& path);

  // Reads bytes in memory, which must outlive the tensors.
  ArrayFile(std::string name, std::string_view bytes);

  const std::string& name() const { return name_; }

  // In byte order. The one array of an npy file has the empty name.
  std::vector<std::string> names() const;
  bool contains(std::string_view array) const { return index_.contains(array); }

  // The tensor keeps the file mapped. Fails, listing what there is, if the array is absent.
  Tensor get(std::string_view array) const;

  // Also gives floats of 8 bits, which mean little without the scales that a checkpoint has for them.
  Tensor get_any(std::string_view array) const;

  // As in "hidden, labels and 3 more", for messages.
  std::string listing() const;

 private:
  void read_index(std::string_view bytes);

  std::string name_;
  std::shared_ptr<const MappedFile> file_;
  ArrayIndex index_;
};

// What a user calls an array: "x.npy", "x.npz:name" or "x.safetensors:name".
struct ArrayName {
  explicit ArrayName(const std::string& text);
  std::string path;
  std::string array;  // may be empty
};

}  // namespace tessera

// llama.cpp's GGUF container, versions 2 and 3: typed metadata, then tensors, all read in place.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tensor/tensor.h"

namespace tessera {

inline bool looks_like_gguf(std::string_view bytes) { return bytes.starts_with("GGUF"); }

// By its first bytes. A pipe never is, since reading them would use them up.
bool is_gguf_file(const std::string& path);

class GgufFile {
 public:
  struct List {
    std::uint32_t item_type;
    std::uint64_t count;
    std::string_view bytes;
  };
  using Value = std::variant<bool, std::int64_t, double, std::string_view, List>;

  // Maps the file, and checks that it is whole. It may hold a vocabulary and no tensors.
  explicit GgufFile(const std::string& path);

  // Reads bytes in memory, which must outlive this and its tensors.
  GgufFile(std::string name, std::string_view bytes);

  const std::string& name() const { return name_; }
  const std::map<std::string_view, Value>& metadata() const { return metadata_; }
  bool contains(std::string_view key) const { return metadata_.contains(key); }

  // Each gives nothing for an absent key, and fails for a value of another type. Errors name no place.
  std::optional<bool> flag(std::string_view key) const;
  std::optional<std::int64_t> integer(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  std::optional<std::string_view> text(std::string_view key) const;
  std::vector<double> numbers(std::string_view key) const;
  std::vector<std::string_view> texts(std::string_view key) const;

  std::vector<std::string> tensor_names() const;

  // The shape is in C order, the reverse of the file's. Fails for a type that is not supported.
  Tensor tensor(std::string_view name) const;

 private:
  struct Entry {
    Shape shape;
    std::uint32_t type;
    std::uint64_t offset;
  };

  void read(std::string_view bytes);
  void check_extents() const;

  template <class T>
  std::optional<T> value_as(std::string_view key, std::string_view kind) const;

  std::string name_;
  std::shared_ptr<const MappedFile> file_;
  std::map<std::string_view, Value> metadata_;
  std::map<std::string_view, Entry> entries_;
  std::string_view data_;
};

}  // namespace tessera

#include "tensor/array_file.h"

#include <filesystem>

#include "base/error.h"
#include "base/input_file.h"
#include "tensor/formats.h"
#include "tensor/npy_header.h"

namespace tessera {

void refuse_pickle() {
  fail(
      "this is a pickle, as torch.save writes, and is never loaded; save the tensors with "
      "safetensors.torch.save_file");
}

ArrayFile::ArrayFile(const std::string& path) {
  file_ = std::make_shared<MappedFile>(path);
  name_ = file_->name();
  read_index(file_->bytes());
}

ArrayFile::ArrayFile(std::string name, std::string_view bytes) : name_(std::move(name)) { read_index(bytes); }

void ArrayFile::read_index(std::string_view bytes) {
  index_ = with_place(name_, [bytes]() -> ArrayIndex {
    if (bytes.starts_with(kNpyMagic)) return {{"", [bytes] { return read_npy(bytes); }}};
    if (bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6")) return index_npz(bytes);
    if (looks_like_safetensors(bytes)) return index_safetensors(bytes);
    if (bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5) refuse_pickle();
    if (bytes.starts_with("version https://git-lfs")) fail("this is a Git LFS pointer; run git lfs pull");
    fail("{}; give an array saved with numpy.save, numpy.savez or safetensors",
         bytes.empty() ? "it is empty" : "not an npy, npz or safetensors file");
  });
}

std::vector<std::string> ArrayFile::names() const {
  std::vector<std::string> names;
  names.reserve(index_.size());
  for (const auto& entry : index_) names.push_back(entry.first);
  return names;
}

std::string ArrayFile::listing() const {
  constexpr std::size_t kMaxListed = 6;
  if (index_.empty()) return "no arrays";
  if (index_.size() == 1 && contains("")) return "one array without a name";
  std::string text;
  std::size_t listed = 0;
  for (const auto& entry : index_) {
    if (listed == kMaxListed) return fmt::format("{} and {} more", text, index_.size() - listed);
    text.append(listed++ == 0 ? "" : ", ").append(entry.first);
  }
  return text;
}

Tensor ArrayFile::get(std::string_view array) const {
  Tensor tensor = get_any(array);
  if (is_quantized(tensor.type)) with_place(tensor.place, [&] { refuse_type(name_of(tensor.type)); });
  return tensor;
}

Tensor ArrayFile::get_any(std::string_view array) const {
  const auto found = index_.find(array);
  if (found == index_.end()) fail("{}: no array is named '{}'; the file holds {}", name_, array, listing());
  const std::string place = array.empty() ? name_ : fmt::format("{}:{}", name_, array);
  Tensor tensor = with_place(place, found->second);
  tensor.place = place;
  if (!tensor.owner) {
    tensor.owner = file_;
    tensor.file = file_.get();
  }
  return tensor;
}

ArrayName::ArrayName(const std::string& text) : path(text) {
  // Both paths and arrays' names may hold colons, so the longest start that names a file is the path.
  std::error_code ignored;
  std::size_t end = text.size();
  while (end != std::string::npos && end != 0 && text.substr(0, end) != "-" &&
         !std::filesystem::exists(text.substr(0, end), ignored)) {
    end = text.rfind(':', end - 1);
  }
  if (end == 0 || end >= text.size()) return;
  path = text.substr(0, end);
  array = text.substr(end + 1);
}

}  // namespace tessera

#include "model/graft.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "linalg/widen.h"
#include "model/sources/sources.h"

namespace tessera {
namespace {

constexpr const char* kEmbeddings = "token_embd.weight";
constexpr const char* kHead = "output.weight";

bool have_equal_values(const MatrixView& one, const MatrixView& other) {
  std::vector<float> left(kWidenRows * one.columns), right(left.size());
  for (std::size_t row = 0; row < one.rows; row += kWidenRows) {
    const std::size_t count = std::min(kWidenRows, one.rows - row);
    widen(one.row_range(row, count), left.data(), one.columns);
    widen(other.row_range(row, count), right.data(), one.columns);
    if (left != right) return false;
  }
  return true;
}

bool have_equal_updates(const std::optional<LowRank>& one, const std::optional<LowRank>& other) {
  if (!one || !other) return !one && !other;
  const auto values = [](const LowRank& update) {
    return std::vector{update.down.floats(), update.up.floats(), std::vector{update.scale},
                       update.lengths ? update.lengths->floats() : std::vector<float>()};
  };
  return values(*one) == values(*other);
}

// An adapter gives each of two tied tables a name, even if it changes neither.
bool has_one_table_twice(const CommonTensors& tensors) {
  if (!tensors.contains(kEmbeddings) || !tensors.contains(kHead)) return false;
  const CommonTensor& embeddings = tensors.at(kEmbeddings);
  const CommonTensor& head = tensors.at(kHead);
  return have_equal_updates(embeddings.update, head.update) &&
         embeddings.get().view().data == head.get().view().data;
}

// The decoder lists what it takes, and refuses a checkpoint that is not whole.
std::vector<std::string> names_taken_from(Checkpoint checkpoint) {
  const Decoder decoder({.path = checkpoint.path}, checkpoint.config, checkpoint.weights, Precision::f32);
  return checkpoint.weights.names_taken();
}

}  // namespace

Graft::Graft(const Checkpoint& baseline, const Checkpoint& model)
    : empty_{baseline.config, Weights(baseline.path, "the baseline"), baseline.tokenizer_homes,
             baseline.path} {
  const bool are_mixed = baseline.weights.is_gguf() != model.weights.is_gguf();
  DecoderConfig model_config = model.config;
  baseline_ = in_common_layout(baseline.weights, names_taken_from(baseline), are_mixed, empty_.config);
  model_ = in_common_layout(model.weights, names_taken_from(model), are_mixed, model_config);
  empty_.weights.spell_as_gguf(gguf_spelling(empty_.config));
  pair_tables();

  const auto refuse = [&](const std::string& tensor) {
    fail("{} and {} are not copies of one model: they differ in {}; give the model's original as {}",
         model.path, baseline.path, tensor, setting("baseline"));
  };
  for (const auto& tensor : model_) {
    if (!baseline_.contains(tensor.first)) refuse(tensor.first);
  }
  std::map<std::string, Part> parts;
  for (const auto& [name, original] : baseline_) {
    if (!model_.contains(name)) refuse(name);
    const CommonTensor& copy = model_.at(name);
    const WeightMatrix one = original.get();
    const WeightMatrix other = copy.get();
    if (one.view().rows != other.view().rows || one.view().columns != other.view().columns) refuse(name);
    Part& part = parts[part_of(name)];
    part.name = part_of(name);
    part.bytes += copy.bytes;
    part.baseline_bytes += original.bytes;
    part.is_matrix = part.is_matrix || one.view().rows > 1;
    part.differs = part.differs || !have_equal_updates(original.update, copy.update) ||
                   !have_equal_values(one.view(), other.view());
  }
  for (const auto& part : parts) parts_.push_back(part.second);
}

// A file may hold only one of two tied tables.
void Graft::pair_tables() {
  if (has_one_table_twice(model_)) model_.erase(kHead);
  is_tied_ = !model_.contains(kEmbeddings) || !model_.contains(kHead);
  for (CommonTensors* tensors : {&baseline_, &model_}) {
    CommonTensor twin = tensors->at(tensors->contains(kEmbeddings) ? kEmbeddings : kHead);
    twin.bytes = 0;
    for (const char* name : {kEmbeddings, kHead}) tensors->emplace(name, twin);
  }
}

// Leaves out the ending, and an expert's number.
std::string Graft::part_of(const std::string& tensor) const {
  if (is_tied_ && tensor == kHead) return part_of(kEmbeddings);
  constexpr std::string_view kExperts = "_exps";
  if (const std::size_t at = tensor.find(kExperts); at != tensor.npos)
    return tensor.substr(0, at + kExperts.size());
  const bool has_ending =
      tensor.ends_with(".weight") || tensor.ends_with(".bias") || tensor.ends_with(".scale");
  return has_ending ? tensor.substr(0, tensor.rfind('.')) : tensor;
}

Checkpoint Graft::with(const std::function<bool(std::string_view)>& chosen) const {
  Checkpoint grafted = empty_;
  for (const auto& [name, original] : baseline_) {
    const CommonTensor& tensor = chosen(part_of(name)) ? model_.at(name) : original;
    grafted.weights.add_matrix(name, tensor.get());
    if (tensor.update) grafted.weights.adapt(name, *tensor.update);
  }
  return grafted;
}

}  // namespace tessera

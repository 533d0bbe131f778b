#include "model/weights.h"

#include "base/error.h"

namespace tessera {

void Weights::add(const std::string& name, Entry entry) {
  if (!entries_.emplace(name, std::move(entry)).second) {
    fail("{}: has the weight {} twice; {}", place_, name, kFetchAgain);
  }
}

void Weights::add_matrix(const std::string& name, WeightMatrix matrix) {
  matrices_.insert_or_assign(name, std::move(matrix));
}

bool Weights::contains(std::string_view name) const {
  const std::string own = spelled(name);
  return entries_.contains(own) || matrices_.contains(own);
}

Tensor Weights::stored(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end())
    fail("{}: has no weight {}; check that {} and the weights belong together", place_, name, config_name_);
  return found->second.get();
}

std::optional<LowRank> Weights::update_of(const std::string& name) const {
  return updates_.contains(name) ? std::optional(updates_.at(name)) : std::nullopt;
}

Tensor Weights::checked(const std::string& name, const Shape& shape) const {
  Tensor weight = stored(name);
  // GGUF leaves out some axes of one element, and adds others.
  const auto squeezed = [](Shape axes) {
    std::erase(axes, 1);
    return axes;
  };
  if (spelling_ && !is_quantized(weight.type) && squeezed(weight.shape) == squeezed(shape))
    weight.shape = shape;
  check(weight, shape);
  return weight;
}

WeightMatrix Weights::read(std::string_view name, const Shape& shape) const {
  return WeightMatrix(checked(spelled(name), shape));
}

WeightMatrix Weights::take(std::string_view name, const Shape& shape) {
  const std::string own = spelled(name);
  if (matrices_.contains(own)) return matrices_.at(own);
  Tensor weight = checked(own, shape);
  entries_.at(own).must_be_used = false;
  names_taken_.insert(own);
  const bool is_new = places_taken_.insert(weight.place).second;
  WeightMatrix matrix(std::move(weight));
  if (is_new) {
    bytes_taken_ += matrix.bytes();
    values_taken_ += count_of(shape);
  }
  return matrix;
}

std::optional<LowRank> Weights::take_update(const std::string& module, std::size_t inputs,
                                            std::size_t outputs) {
  // A stack of experts is a tensor with the name of its module.
  const auto taken = updates_.extract(spelled(contains(module) ? module : module + ".weight"));
  if (taken.empty()) return std::nullopt;
  const LowRank& update = taken.mapped();
  check(update.down, {update.down.shape[0], inputs});
  check(update.up, {outputs, update.down.shape[0]});
  if (update.lengths) check(*update.lengths, {outputs});
  bytes_taken_ += update.bytes();
  return update;
}

WeightMatrix Weights::take_table(const std::string& module, const Shape& shape) {
  const std::string name = module + ".weight";
  if (const std::optional<LowRank> update = take_update(module, shape[1], shape[0]))
    add_matrix(spelled(name), WeightMatrix(update->merged_into(take(name, shape).view())));
  return take(name, shape);
}

void Weights::check(const Tensor& weight, const Shape& shape) const {
  if (!is_real(weight.type) && !is_quantized(weight.type)) {
    fail("{}: holds {}; save the model in f32, f16 or bf16", weight.place, name_of(weight.type));
  }
  if (weight.shape != shape) {
    fail("{0}: has shape {1} where {2} implies {3}; check that {2} and the weights belong together",
         weight.place, format_shape(weight.shape), config_name_, format_shape(shape));
  }
}

void Weights::leave_out(std::string_view start) {
  const std::string own = spelled(start);
  for (auto entry = entries_.lower_bound(own); entry != entries_.end() && entry->first.starts_with(own);
       ++entry)
    entry->second.must_be_used = false;
  std::erase_if(updates_, [&](const auto& update) { return update.first.starts_with(own); });
}

void Weights::refuse_unused() const {
  for (const auto& [name, entry] : entries_) {
    if (!entry.must_be_used) continue;
    fail("{}: is no part of the model that {} describes; check that they belong together", entry.get().place,
         config_name_);
  }
  if (updates_.empty()) return;
  fail(
      "{}: adapts no matrix of this model; check its base, or merge it with peft's "
      "merge_and_unload()",
      updates_.begin()->second.down.place);
}

}  // namespace tessera

// A model's tensors by name, whichever files they come from. Those in sources/ fill it in, and the decoder
// takes what it needs. It then refuses what is left over, so that no weight is ignored in silence.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/low_rank.h"
#include "tensor/weight_matrix.h"

namespace tessera {

class Weights {
 public:
  struct Entry {
    std::function<Tensor()> get;  // fails for a type that cannot be read
    bool must_be_used = true;
  };

  // For messages: where the weights are, and what gives their sizes.
  Weights(std::string place, std::string config_name)
      : place_(std::move(place)), config_name_(std::move(config_name)) {}

  void add_file(std::string path) { files_.push_back(std::move(path)); }
  const std::vector<std::string>& files() const { return files_; }
  void add_index(std::string path) { indexes_.push_back(std::move(path)); }
  const std::vector<std::string>& indexes() const { return indexes_; }

  // add() fails if the name is there already, and replace() does not.
  void add(const std::string& name, Entry entry);
  void replace(const std::string& name, Entry entry) { entries_[name] = std::move(entry); }
  void adapt(const std::string& module, LowRank update) { updates_[module] = std::move(update); }

  // Names are those of transformers. From now on, `spelling` turns them into GGUF's.
  void spell_as_gguf(std::function<std::string(std::string_view)> spelling) {
    spelling_ = std::move(spelling);
  }

  bool contains(std::string_view name) const { return entries_.contains(spelled(name)); }

  // GGUF's metadata does not say which modules have a bias.
  bool has_bias(const std::string& module, bool by_config) const {
    return spelling_ ? contains(module + ".bias") : by_config;
  }

  // Fails unless the weight is there. It keeps its file mapped.
  Tensor peek(std::string_view name) const;

  // Also fails unless the weight holds real numbers and has that shape.
  WeightMatrix take(std::string_view name, const Shape& shape);
  std::optional<LowRank> take_update(const std::string& module, std::size_t inputs, std::size_t outputs);

  // The matrix of a module with its update merged in, which any number of modules may take.
  WeightMatrix take_table(const std::string& module, const Shape& shape);

  // Lets the weights and updates whose names start so go unused.
  void leave_out(std::string_view start);
  void refuse_unused() const;

 private:
  std::string spelled(std::string_view name) const { return spelling_ ? spelling_(name) : std::string(name); }
  void check(const Tensor& weight, const Shape& shape) const;

  std::string place_;
  std::string config_name_;
  std::function<std::string(std::string_view)> spelling_;
  std::vector<std::string> files_;
  std::vector<std::string> indexes_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::map<std::string, LowRank> updates_;
};

}  // namespace tessera

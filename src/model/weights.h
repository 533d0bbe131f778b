// A model's tensors by name, whichever files they come from. Those in sources/ fill it in, and the decoder
// takes what it needs. It then refuses what is left over, so that no weight is ignored in silence.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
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

  using Spelling = std::function<std::string(std::string_view)>;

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
  void add_matrix(const std::string& name, WeightMatrix matrix);  // whose shape is known to be right
  void adapt(const std::string& weight, LowRank update) { updates_[weight] = std::move(update); }

  // Names are those of transformers. From now on, `spelling` turns them into GGUF's.
  void spell_as_gguf(Spelling spelling) { spelling_ = std::move(spelling); }
  bool is_gguf() const { return spelling_ != nullptr; }

  bool contains(std::string_view name) const;

  // GGUF's metadata does not say which modules have a bias.
  bool has_bias(const std::string& module, bool by_config) const {
    return spelling_ ? contains(module + ".bias") : by_config;
  }

  // Fails unless the weight is there. It keeps its file mapped.
  Tensor peek(std::string_view name) const { return stored(spelled(name)); }

  // Also fails unless the weight holds real numbers and has that shape.
  WeightMatrix read(std::string_view name, const Shape& shape) const;

  // The same for a weight that the model keeps.
  WeightMatrix take(std::string_view name, const Shape& shape);
  std::optional<LowRank> take_update(const std::string& module, std::size_t inputs, std::size_t outputs);

  // The matrix of a module with its update merged in, which any number of modules may take.
  WeightMatrix take_table(const std::string& module, const Shape& shape);

  // Lets the weights and updates whose names start so go unused.
  void leave_out(std::string_view start);
  void refuse_unused() const;

  // These go by the names as they are stored.
  Tensor stored(const std::string& name) const;
  std::optional<LowRank> update_of(const std::string& name) const;
  std::vector<std::string> names_taken() const { return {names_taken_.begin(), names_taken_.end()}; }

  // A tensor counts once, however many modules take it. An update adds only to the bytes.
  std::uint64_t bytes_taken() const { return bytes_taken_; }
  std::uint64_t values_taken() const { return values_taken_; }

 private:
  std::string spelled(std::string_view name) const { return spelling_ ? spelling_(name) : std::string(name); }
  Tensor checked(const std::string& name, const Shape& shape) const;
  void check(const Tensor& weight, const Shape& shape) const;

  std::string place_;
  std::string config_name_;
  Spelling spelling_;
  std::vector<std::string> files_;
  std::vector<std::string> indexes_;
  std::map<std::string, Entry, std::less<>> entries_;
  std::map<std::string, LowRank> updates_;
  std::map<std::string, WeightMatrix> matrices_;
  std::set<std::string> names_taken_;
  std::set<std::string> places_taken_;
  std::uint64_t bytes_taken_ = 0;
  std::uint64_t values_taken_ = 0;
};

}  // namespace tessera

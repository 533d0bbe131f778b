// Finds the arrays that `score` was given.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands/score.h"
#include "tensor/array_file.h"

namespace tessera {

// Every file that the run reads.
std::vector<std::string> files_to_score(const ScoreOptions& options);

class ScoreInputs {
 public:
  // Refuses options that contradict each other, and reads the shape of every batch's targets.
  explicit ScoreInputs(const ScoreOptions& options);

  const ScoreLayout& layout() const { return layout_; }

  bool has_baseline() const { return has_baseline_; }

  OutputHead head();
  OutputHead baseline_head();

  // A batch file is mapped only while its batch is kept, so there may be any number of them.
  ScoreBatch open(std::size_t batch);

  // The tokens that the model was given, for a debug file of shifted targets. Beside a mask of trained
  // tokens, the targets will do.
  std::optional<Tensor> input_ids(std::size_t batch);

 private:
  using Names = std::initializer_list<const char*>;

  std::shared_ptr<ArrayFile> file(const std::string& path, bool keep);
  // A file may hold both models' arrays, so the baseline's `preferred` name comes before the usual ones.
  Tensor named(const std::string& text, Names usual, const char* preferred = nullptr);
  Tensor targets_of(std::size_t batch);
  std::optional<Tensor> baseline_targets(const std::string& values, const std::string& baseline);
  const char* baseline_name() const;
  void note_baseline(const ArrayFile& batch, bool is_first);

  const ScoreOptions& options_;
  std::vector<std::string> paths_;  // of batch files
  std::map<std::string, std::shared_ptr<ArrayFile>> kept_;
  ScoreLayout layout_;
  bool has_baseline_ = false;
};

}  // namespace tessera

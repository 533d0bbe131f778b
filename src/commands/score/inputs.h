// Finds the arrays that `score` was given, and checks that they fit together.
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

struct ScoreBatch {
  struct Mask {
    Tensor values;
    bool is_attention;  // applies at the predicting position too
  };

  Tensor values;  // logits or hidden states, a row for each position
  Tensor targets;
  std::vector<Mask> masks;

  // Without padding: columns of the logits, or rows of the weights.
  std::uint64_t vocabulary = 0;
  std::optional<MatrixView> weights;  // [V, D]
  MatrixView bias;                    // [1, V], or empty
};

// As in "row 1030 (sequence 1, position 6)".
std::string describe_row(const Shape& targets, std::uint64_t row);

// Fails on options that contradict each other.
void check_score_options(const ScoreOptions& options);

// Every file that the run reads.
std::vector<std::string> files_to_score(const ScoreOptions& options);

class ScoreInputs {
 public:
  // Reads the shape of every batch's targets.
  explicit ScoreInputs(const ScoreOptions& options);

  const ScoreLayout& layout() const { return layout_; }

  // A batch file is mapped only while its batch is kept, so there may be any number of them.
  ScoreBatch open(std::size_t batch);

 private:
  using Names = std::initializer_list<const char*>;

  std::shared_ptr<ArrayFile> file(const std::string& path, bool keep);
  Tensor named(const std::string& text, Names usual);
  Tensor targets_of(std::size_t batch);
  void attach_vocabulary(ScoreBatch& batch);

  const ScoreOptions& options_;
  std::vector<std::string> paths_;  // of batch files
  std::map<std::string, std::shared_ptr<ArrayFile>> kept_;
  std::optional<Tensor> weights_;
  std::optional<Tensor> bias_;
  std::optional<std::uint64_t> vocabulary_;
  ScoreLayout layout_;
};

}  // namespace tessera

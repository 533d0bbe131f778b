// From the options and the input to units, in order. The model is not needed for this, only its sizes.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "commands/eval.h"
#include "eval/unit.h"
#include "model/model.h"

namespace tessera::eval {

// For a model that has no tokenizer: each token shows as its id.
Vocabulary nameless_vocabulary(std::size_t size);

class Plan {
 public:
  // Checks the options against the model, and loads the tokenizer. Both arguments must outlive the plan.
  Plan(const EvalOptions& options, const ModelInfo& model);

  // Reads the input from its start.
  void for_each_unit(const UnitSink& sink) const;

  // False if some input is a pipe.
  bool can_read_twice() const;

  // Every file that the run reads.
  std::vector<std::string> files() const;

  const EvalOptions& options() const { return options_; }
  const std::vector<std::string>& inputs() const { return inputs_; }
  const TokenizerOptions& tokenizer_options() const { return tokenizer_options_; }
  const Vocabulary& vocabulary() const { return tokenizer_ ? tokenizer_->vocabulary() : nameless_; }
  std::size_t window() const { return options_.window.value_or(model_.positions); }

  // Fails if there is none.
  TokenId bos_token() const;

 private:
  void check_options() const;
  void load_vocabulary();

  const EvalOptions& options_;
  const ModelInfo& model_;
  std::vector<std::string> inputs_;
  TokenizerOptions tokenizer_options_;  // with the model's own filled in
  std::unique_ptr<Tokenizer> tokenizer_;
  Vocabulary nameless_;  // for --ids, where the model has no tokenizer
};

}  // namespace tessera::eval

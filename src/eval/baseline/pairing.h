// A baseline beside the model: what the two must have in common, and over which entries they are compared.
#pragma once

#include "eval/baseline/baseline.h"
#include "eval/model_tokenizer.h"

namespace tessera::eval {

class Pairing {
 public:
  // `name` is what open_model() takes, or a saved file. Fails unless the ids mean the same to both models.
  Pairing(const Model& model, ModelTokenizer& tokenizer, const std::string& name, Precision precision,
          Log& log);

  Baseline& baseline() const { return *baseline_; }

  // Both heads are cut to this many rows.
  std::size_t entries() const { return entries_; }

  // Fails on a request that the baseline, on its own, would not get or could not score.
  void check(const Request& request, const Plan& plan) const;

 private:
  std::unique_ptr<Baseline> baseline_;
  std::size_t entries_ = 0;
};

}  // namespace tessera::eval

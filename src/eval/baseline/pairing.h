// A baseline beside the model: what the two must have in common, and over which entries they are compared.
#pragma once

#include "eval/baseline/baseline.h"

namespace tessera::eval {

// The first id that stands for other text in the two.
std::optional<TokenId> first_other_token(const Profile& a, const Profile& b);

class Pairing {
 public:
  // Fails unless the ids mean the same to both. `vocabulary` is the model's.
  Pairing(const Model& model, const Vocabulary& vocabulary, std::unique_ptr<Baseline> baseline, Log& log);

  Baseline& baseline() const { return *baseline_; }

  // Both heads are cut to this many rows.
  std::size_t entries() const { return entries_; }

  // Fails on a request that the baseline, on its own, would not get or could not score.
  void check(const Request& request, const Task& task);

 private:
  std::unique_ptr<Baseline> baseline_;
  Log& log_;
  bool model_adds_bos_;
  std::size_t entries_ = 0;
  bool has_told_of_bos_ = false;
};

}  // namespace tessera::eval

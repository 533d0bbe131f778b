// Another model beside the one whose tokenizer makes the ids: what the two must have in common, and over
// which entries they are compared.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "eval/baseline/baseline.h"
#include "eval/model_tokenizer.h"

namespace tessera::eval {

// The profile of a further model. From now on `tokenizer` fails where that model's own would give other ids.
Profile profile_beside(const Model& other, Role role, ModelTokenizer& tokenizer);

class Pairing {
 public:
  // Fails unless the ids mean the same to both. `role` is that of `theirs`.
  Pairing(const Profile& ours, const Profile& theirs, Role role, const Vocabulary& vocabulary, Log& log);

  // Both heads are cut to this many rows.
  std::size_t entries() const { return entries_; }

  // Fails on a request that the other, on its own, would not get or could not score.
  void check(const Request& request, const Plan& plan) const;

 private:
  Role role_;
  std::string path_;  // these three are the other's
  std::optional<TokenId> bos_;
  bool adds_bos_;
  std::size_t entries_ = 0;
};

}  // namespace tessera::eval

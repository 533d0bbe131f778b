// What `eval`'s work hands to its reducer, directly or in a part file: a head, and then a record for each
// request and model.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "commands/fingerprints.h"
#include "eval/parts.h"
#include "eval/request.h"
#include "shards/packing.h"

namespace tessera {

struct ModelFacts {
  std::string name;         // as the user gave it
  std::uint64_t bytes = 0;  // 0 in a part before version 4
  std::uint64_t weights = 0;
  std::vector<std::string> also_quantizes;
};

inline ModelFacts facts_of(const std::string& name, const ModelInfo& model) {
  return {name, model.bytes, model.weights, model.also_quantizes};
}

struct EvalHead {
  ModelFacts model;
  bool last_word = false;
  TokenizerOptions tokenizer;
  std::uint32_t vocabulary = 0;  // the model's
  bool has_details = false;
  std::uint64_t window = 0;  // 0 in a part of version 1
  std::string baseline;      // empty for none
  std::vector<ModelFacts> later_models;
  eval::Division division = eval::Division::none;
  std::vector<eval::Part> parts;

  // Then the result is a table, and may be a page.
  bool ranks() const { return !later_models.empty() || division != eval::Division::none; }
};

template <>
struct shards::Members<ModelFacts> {
  static void list(auto& each, auto& model) {
    each(model.name, model.bytes, model.weights, model.also_quantizes);
  }
};

template <>
struct shards::Members<eval::Part> {
  static void list(auto& each, auto& part) {
    each(part.name, part.pattern, part.bytes, part.baseline_bytes, part.differs);
  }
};

template <>
struct shards::Members<EvalHead> {
  static void list(auto& each, auto& head) {
    each(head.model.name, head.last_word, head.tokenizer, head.vocabulary, head.has_details);
    each(head.window, head.tokenizer.special, head.baseline);
    each(head.model.bytes, head.model.weights, head.model.also_quantizes, head.later_models, head.division,
         head.parts);
    require_sound(head.division == eval::Division::none ||
                  (head.division <= eval::Division::tensor && !head.baseline.empty()));
  }
};

std::string record_of(eval::ScoredRequest scored);

// Fails unless the record is sound. Its sequences are their targets alone.
eval::ScoredRequest request_from(std::string_view record, const EvalHead& head);

}  // namespace tessera

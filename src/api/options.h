// From the library's options to the engines'.
#pragma once

#include <optional>

#include "base/error.h"
#include "linalg/precision.h"
#include "tessera/score.h"
#include "tessera/tokenizer.h"
#include "tokenize/load.h"

namespace tessera::v1 {

// In the library's options, 0 stands for the default.
template <class Number>
std::optional<Number> unless_zero(Number value) {
  return value != 0 ? std::optional(value) : std::nullopt;
}

inline tessera::Precision engine_precision(Precision precision) {
  switch (precision) {
    case Precision::automatic:
      return tessera::Precision::automatic;
    case Precision::f32:
      return tessera::Precision::f32;
    case Precision::bf16:
      return tessera::Precision::bf16;
    case Precision::i16:
      return tessera::Precision::i16;
  }
  fail("precision: {} is not known; give automatic, f32, bf16 or i16", static_cast<int>(precision));
}

inline tessera::TokenizerOptions engine_options(const std::string& name, const TokenizerOptions& options) {
  return {.name = name,
          .pattern = options.pattern,
          .dict = options.dict,
          .allow_special = options.allow_special,
          .two_stage = options.two_stage,
          .labels = options.labels,
          .split = options.split,
          .lowercase = options.lowercase,
          .skip_two_stage = options.skip_two_stage};
}

}  // namespace tessera::v1

// The options that `score` and `eval` share.
#pragma once

#include <cstdint>
#include <string>

#include "linalg/precision.h"

namespace tessera {

constexpr std::uint64_t kMaxTopK = 100;

struct ScoringOptions {
  Precision precision = Precision::automatic;
  bool json = false;
  std::string output;  // of the summary; empty for standard output
  std::string per_document;
  std::string debug_file;
  std::uint64_t top_k = 5;
};

}  // namespace tessera

// The normalizers and splitters that do the work of a spec's steps.
#pragma once

#include <vector>

#include "tokenize/normalize/normalizer.h"
#include "tokenize/spec.h"

namespace tessera {

struct StepPlan {
  // One of the two is set.
  struct PreTokenizer {
    std::unique_ptr<Splitter> splitter;
    std::unique_ptr<Normalizer> normalizer;
  };

  std::vector<std::unique_ptr<Normalizer>> normalizers;
  std::vector<PreTokenizer> pre_tokenizers;
  Coverage coverage = Coverage::each_token;

  // Where the steps would write ▁ for each space, ours write a space for each ▁, which seldom changes
  // anything.
  bool restores_spaces = false;
  bool restores_in_normalizer = false;  // so a space in the normal text stands for ▁
  bool splits_before_spaces = false;

  // A word at the start of a text is treated as if a space came before it.
  bool adds_leading_space = false;
};

StepPlan plan_steps(const TokenizerSpec& spec);

}  // namespace tessera

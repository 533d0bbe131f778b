// The stages that can be put in front of any tokenizer.
#pragma once

#include <atomic>

#include "tokenize/normalize/normalizer.h"
#include "tokenize/spec.h"

namespace tessera {

// What becomes of a special token's text: its id if that is allowed, or else text, with one warning.
struct SpecialText {
  SpecialText(bool is_allowed, Log& warnings) : allowed(is_allowed), log(warnings) {}
  bool allowed;
  Log& log;
  std::atomic<bool> warned{false};
};

struct AddedTokenSettings {
  bool spaces_are_marks = false;     // they stand for ▁, which is no whitespace, so no token takes them
  bool inner_ignores_start = false;  // its ids do not depend on TextStart
};

// Matches are leftmost, then longest.
std::unique_ptr<Tokenizer> with_added_tokens(std::unique_ptr<Tokenizer> inner, std::vector<AddedToken> tokens,
                                             std::shared_ptr<SpecialText> special,
                                             AddedTokenSettings settings = {});

// Tokenizes each piece on its own.
std::unique_ptr<Tokenizer> with_splitter(std::unique_ptr<Tokenizer> inner,
                                         std::unique_ptr<Splitter> splitter);

std::unique_ptr<Tokenizer> with_normalizer(std::unique_ptr<Tokenizer> inner,
                                           std::unique_ptr<Normalizer> normalizer,
                                           Coverage coverage = Coverage::each_token);

std::string normalized(std::string_view text, const Normalizer& normalizer);

struct Renumbering {
  TokenId from, to;
};

// Maps ids through the content of a fairseq dict.txt, and then those of the user's special tokens.
std::unique_ptr<Tokenizer> with_fairseq_dict(std::unique_ptr<Tokenizer> inner, std::string_view dict,
                                             std::span<const Renumbering> special = {});

struct StageOne {
  std::unique_ptr<Splitter> words;
  std::vector<std::string> labels;
  bool lowercase = false;
};

std::unique_ptr<Tokenizer> with_stage_one(std::unique_ptr<Tokenizer> inner, StageOne settings);

// The labels in the content of a --labels file.
std::vector<std::string> parse_labels(std::string_view text);

}  // namespace tessera

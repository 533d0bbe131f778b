// The stages that can be put in front of any tokenizer. See also added_tokens.h.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tokenize/split/splitter.h"
#include "tokenize/tokenizer.h"

namespace tessera {

// Tokenizes each piece on its own.
std::unique_ptr<Tokenizer> with_splitter(std::unique_ptr<Tokenizer> inner,
                                         std::unique_ptr<Splitter> splitter);

// Puts a space before a text that does not start with one.
std::unique_ptr<Tokenizer> with_prefix_space(std::unique_ptr<Tokenizer> inner);

enum class NormalForm : std::uint8_t { nfc, nfkc };

// Like Hugging Face's normalizers, it leaves characters newer than Unicode 9 alone.
std::unique_ptr<Tokenizer> with_normalizer(std::unique_ptr<Tokenizer> inner, NormalForm form);

std::string normalized(std::string_view text, NormalForm form);

// Maps ids through the content of a fairseq dict.txt.
std::unique_ptr<Tokenizer> with_fairseq_dict(std::unique_ptr<Tokenizer> inner, std::string_view dict);

struct StageOne {
  std::unique_ptr<Splitter> words;
  std::vector<std::string> labels;
  bool lowercase = false;
};

std::unique_ptr<Tokenizer> with_stage_one(std::unique_ptr<Tokenizer> inner, StageOne settings);

// The labels in the content of a --labels file.
std::vector<std::string> parse_labels(std::string_view text);

}  // namespace tessera

// Ids that the vocabulary lacks: -100 among labels, or 50300 from an output layer that is padded.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/log.h"
#include "token_files/token_reader.h"

namespace tessera {

enum class UnknownIds : std::uint8_t { error, show, skip };

// Vocabulary::decode() for any ids. An unknown one is written as <50300> if `policy` says so, and otherwise
// left out.
void decode_any_ids(const Vocabulary& vocabulary, std::span<const TokenId> ids, UnknownIds policy,
                    Buffer<char>& out, bool starts_document, bool skip_special);

// Warns of the first unknown id other than -100, as it may mean that the tokenizer is the wrong one.
class UnknownIdWarning {
 public:
  UnknownIdWarning(const Vocabulary& vocabulary, Log& log) : vocabulary_(vocabulary), log_(log) {}

  void check(std::span<const TokenId> ids, const std::string& path);

 private:
  const Vocabulary& vocabulary_;
  Log& log_;
  bool has_warned_ = false;
};

}  // namespace tessera

// From a path to the loader that fits it.
#pragma once

#include <span>
#include <string>

#include "base/log.h"
#include "tokenize/spec.h"

namespace tessera {

struct ReadOptions {
  std::string pattern;                  // of a rank file
  std::span<const AddedToken> special;  // the user's, which a folder may name as its BOS or EOS
  Log& log;
};

// A tokenizer's file, or a folder that holds one.
TokenizerSpec read_by_path(const std::string& path, const ReadOptions& options);

}  // namespace tessera

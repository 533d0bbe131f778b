// `pack`: token files converted, shuffled, split and cut into rows for training.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "commands/context.h"
#include "commands/pack/shuffler.h"
#include "token_files/token_reader.h"
#include "token_files/token_writer.h"
#include "tokenize/load.h"

namespace tessera {

struct PackOptions {
  TokenInputOptions input;
  TokenizerOptions tokenizer;
  BosEosOptions bos_eos;  // which token marks the documents of a file that has no borders

  bool shuffle = false;
  std::optional<std::uint64_t> seed;
  ShuffleMemory memory;
  std::optional<double> holdout;

  TokenOutputOptions output;
  std::string holdout_output;
  std::string per_document;
};

}  // namespace tessera

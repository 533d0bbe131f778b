// `decode --columns`: copies a TSV, CSV or JSONL file with some of its columns turned from ids into text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tokenize/load.h"

namespace tessera {

struct DecodeColumnsOptions {
  std::vector<std::string> paths;  // one at most; none, or "-", is standard input
  std::string columns;             // names or numbers, with commas between
  std::optional<std::int64_t> pad_id;
  bool skip_special = false;
  TokenizerOptions tokenizer;
  std::string output;
};

void run_decode_columns(const DecodeColumnsOptions& options);

}  // namespace tessera

// What to evaluate, and by which protocol.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "eval/request.h"
#include "token_files/text_or_ids.h"

namespace tessera::eval {

struct Task {
  TextOrIdsOptions input;
  std::span<const Request> requests;  // ready-made ones, beside an empty list of texts in memory

  std::optional<std::uint64_t> bos_id;
  std::optional<std::uint64_t> window;
  std::optional<std::uint64_t> stride;
  bool last_word = false;
  bool llama_cpp = false;
  std::string choice_delimiter = " ";
  bool allow_split_join = false;
  std::optional<std::uint64_t> limit;  // of documents or records

  std::optional<std::uint64_t> top_k;  // asks for all that a debug file shows
};

}  // namespace tessera::eval

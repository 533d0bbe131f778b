// Turns token files that `encode` wrote back into the batches that they came from. Unlike TokenReader it
// needs no vocabulary and guesses no format, and it restores offsets and the documents that --file-tokens
// cut.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/input_file.h"
#include "token_files/token_render.h"

namespace tessera::sharing {

class TokenReplay {
 public:
  TokenReplay(const TokenEncoding& encoding, std::function<void(const TokenBatch&)> take)
      : encoding_(encoding), take_(std::move(take)) {}

  // `index_path` is read only for Megatron.
  void add_file(const std::string& path, const std::string& index_path, bool ends_within_document);

  std::uint64_t tokens() const { return tokens_; }

 private:
  void add_binary(InputFile& file, std::uint64_t count, bool ends_document);
  void add_line(std::string_view line, bool ends_document);
  void add_fragment(std::size_t ids_begin, std::uint64_t first_byte, bool ends_document);
  void flush();

  TokenEncoding encoding_;
  std::function<void(const TokenBatch&)> take_;
  TokenBatch batch_;
  Buffer<char> block_;  // of a binary file
  std::string_view unread_;
  std::uint64_t tokens_ = 0;
  std::uint64_t documents_ = 0;
  std::uint64_t tokens_in_document_ = 0;
};

}  // namespace tessera::sharing

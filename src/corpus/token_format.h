// The formats of token files, as docs/formats.md describes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tessera {

enum class TokenFormat : std::uint8_t { ids, jsonl, bin, npy, llmc, megatron };
enum class TokenDtype : std::uint8_t { u16, u32 };

constexpr bool is_binary(TokenFormat format) {
  return format != TokenFormat::ids && format != TokenFormat::jsonl;
}

constexpr std::size_t size_of(TokenDtype dtype) { return dtype == TokenDtype::u16 ? 2 : 4; }

constexpr TokenDtype narrowest_dtype(std::size_t vocabulary_size) {
  return vocabulary_size <= 65536 ? TokenDtype::u16 : TokenDtype::u32;
}

// By the extension, in either case: .bin, .npy and .jsonl select theirs, and anything else is `ids`.
TokenFormat format_of_path(std::string_view path);

}  // namespace tessera

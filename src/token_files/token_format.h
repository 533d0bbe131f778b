// The formats of token files, as docs/token-files.md describes them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tessera {

static_assert(std::endian::native == std::endian::little, "ids are written as they lie in memory");

enum class TokenFormat : std::uint8_t { ids, jsonl, bin, npy, llmc, megatron, parquet };
enum class TokenDtype : std::uint8_t { u16, u32 };

constexpr std::string_view kTokenFormatNames[] = {"ids",  "jsonl",    "bin",    "npy",
                                                  "llmc", "megatron", "parquet"};
constexpr std::string_view name_of(TokenFormat format) { return kTokenFormatNames[static_cast<int>(format)]; }

constexpr bool is_binary(TokenFormat format) {
  return format != TokenFormat::ids && format != TokenFormat::jsonl;
}

constexpr std::size_t size_of(TokenDtype dtype) { return dtype == TokenDtype::u16 ? 2 : 4; }

constexpr TokenDtype narrowest_dtype(std::size_t vocabulary_size) {
  return vocabulary_size <= 65536 ? TokenDtype::u16 : TokenDtype::u32;
}

// llm.c's header is 256 i32: a magic number, a version, the token count, and zeros.
struct LlmcHeader {
  std::int32_t magic = 0;
  std::int32_t version = 0;
  std::int32_t tokens = 0;
  std::int32_t unused[253] = {};

  static constexpr LlmcHeader of(TokenDtype dtype) {
    return dtype == TokenDtype::u16 ? LlmcHeader{20240520, 1} : LlmcHeader{20240801, 7};
  }
};

// By the extension, in either case: .bin, .npy, .jsonl and .parquet select theirs, and anything else is
// `ids`.
TokenFormat format_of_path(std::string_view path);

}  // namespace tessera

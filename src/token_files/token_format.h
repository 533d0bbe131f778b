// The formats of token files, as docs/token-files.md describes them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cwchar>
#include <span>
#include <string_view>

namespace tessera {

static_assert(std::endian::native == std::endian::little, "ids are written as they lie in memory");

enum class TokenFormat : std::uint8_t { ids, jsonl, bin, npy, llmc, megatron, parquet };
enum class TokenDtype : std::uint8_t { u16, u32, i64 };

constexpr std::string_view kTokenFormatNames[] = {"ids",  "jsonl",    "bin",    "npy",
                                                  "llmc", "megatron", "parquet"};
constexpr std::string_view name_of(TokenFormat format) { return kTokenFormatNames[static_cast<int>(format)]; }

constexpr std::string_view kTokenDtypeNames[] = {"u16", "u32", "i64"};
constexpr std::string_view name_of(TokenDtype dtype) { return kTokenDtypeNames[static_cast<int>(dtype)]; }

// Whether it is ids end to end, with nothing that says where a document ends.
constexpr bool is_flat(TokenFormat format) {
  return format == TokenFormat::bin || format == TokenFormat::npy || format == TokenFormat::llmc;
}

constexpr bool holds_labels(TokenFormat format) {
  return format == TokenFormat::jsonl || format == TokenFormat::parquet;
}

constexpr bool is_binary(TokenFormat format) {
  return format != TokenFormat::ids && format != TokenFormat::jsonl;
}

constexpr std::size_t size_of(TokenDtype dtype) { return std::size_t{2} << static_cast<int>(dtype); }

constexpr TokenDtype narrowest_dtype(std::size_t vocabulary_size) {
  return vocabulary_size <= 65536 ? TokenDtype::u16 : TokenDtype::u32;
}

// The position of the first `id`, or the size.
inline std::size_t find_id(std::span<const std::uint32_t> ids, std::uint32_t id) {
  static_assert(sizeof(wchar_t) == sizeof id, "the C library has a vector search for values of this size");
  const auto* const start = reinterpret_cast<const wchar_t*>(ids.data());
  const wchar_t* const found =
      ids.empty() ? nullptr : std::wmemchr(start, static_cast<wchar_t>(id), ids.size());
  return found == nullptr ? ids.size() : found - start;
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

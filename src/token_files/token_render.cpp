#include "token_files/token_render.h"

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/decimal.h"
#include "base/output_file.h"

namespace tessera {
namespace {

using namespace std::string_view_literals;

// Groups of a fixed size are what the compiler makes vector code of. The last reaches into the buffers'
// padding.
void append_narrowed(std::span<const TokenId> ids, Buffer<char>& out) {
  constexpr std::size_t kGroup = 16;
  char* const start = out.room(2 * ids.size());
  for (std::size_t at = 0; at < ids.size(); at += kGroup) {
    std::uint16_t narrow[kGroup];
    for (std::size_t i = 0; i < kGroup; ++i) narrow[i] = static_cast<std::uint16_t>(ids.data()[at + i]);
    std::memcpy(start + 2 * at, narrow, sizeof narrow);
  }
  out.set_end(start + 2 * ids.size());
}

void append_ids(std::span<const TokenId> ids, bool continues, char separator, Buffer<char>& out) {
  if (ids.empty()) return;
  constexpr std::size_t kLongest = 11;
  char* end = out.room(kLongest * ids.size());
  if (continues) *end++ = separator;
  for (const TokenId id : ids) {
    end = write_decimal(id, end);
    *end++ = separator;
  }
  out.set_end(end - 1);
}

void append_offsets(const TokenBatch& batch, const Fragment& fragment, Buffer<char>& out) {
  constexpr std::size_t kLongest = 44;
  bool continues = fragment.first_index != 0;
  for (const TextSpan span : batch.spans_of(fragment)) {
    char* end = out.room(kLongest);
    if (std::exchange(continues, true)) *end++ = ',';
    *end++ = '[';
    end = write_decimal(fragment.first_byte + span.start, end);
    *end++ = ',';
    end = write_decimal(fragment.first_byte + span.end, end);
    *end++ = ']';
    out.set_end(end);
  }
}

// A record begins with its first id, not with its first fragment, which may be empty: --file-tokens must be
// free to put it in the next file.
void append_record(const TokenBatch& batch, const Fragment& fragment, bool offsets, RenderedTokens& out) {
  const std::span<const TokenId> ids = batch.ids_of(fragment);
  const bool continues = fragment.first_index != 0;
  if (!continues && (!ids.empty() || fragment.ends_document)) out.bytes.append(R"({"ids":[)"sv);
  append_ids(ids, continues, ',', out.bytes);
  if (offsets && fragment.ends_document) {
    out.bytes.append(R"(],"offsets":[)"sv);
    if (continues) out.waiting_offsets_due = out.bytes.size();
  }
  if (offsets) append_offsets(batch, fragment, fragment.ends_document ? out.bytes : out.waiting_offsets);
  if (fragment.ends_document) out.bytes.append("]}\n"sv);
}

}  // namespace

void append_binary_ids(std::span<const TokenId> ids, TokenDtype dtype, Buffer<char>& out) {
  dtype == TokenDtype::u16 ? append_narrowed(ids, out) : out.append(as_bytes(ids));
}

void render_tokens(const TokenEncoding& encoding, const TokenBatch& batch,
                   std::span<const Fragment> fragments, RenderedTokens& out) {
  out.bytes.clear();
  out.waiting_offsets.clear();
  out.waiting_offsets_due.reset();
  if (fragments.empty() || encoding.format == TokenFormat::parquet)
    return;  // ParquetFile takes the ids themselves
  if (is_binary(encoding.format)) {
    const auto ids =
        batch.ids_of({.ids_begin = fragments.front().ids_begin, .ids_end = fragments.back().ids_end});
    return append_binary_ids(ids, encoding.dtype, out.bytes);
  }
  for (const Fragment& fragment : fragments) {
    if (encoding.format == TokenFormat::jsonl) {
      append_record(batch, fragment, encoding.offsets, out);
    } else {
      append_ids(batch.ids_of(fragment), fragment.first_index != 0, ' ', out.bytes);
      if (fragment.ends_document) out.bytes.push_back('\n');
    }
  }
}

}  // namespace tessera

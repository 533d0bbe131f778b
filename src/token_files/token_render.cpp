#include "token_files/token_render.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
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

void append_labels(const TokenEncoding& encoding, const TokenBatch& batch, const Fragment& fragment,
                   Buffer<char>& out) {
  constexpr std::size_t kLongest = 11;
  const std::span<const TokenId> ids = batch.ids_of(fragment);
  const std::span<const std::uint8_t> trained = mask_of(encoding, batch, fragment);
  char* end = out.room(kLongest * ids.size());
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (i != 0 || fragment.first_index != 0) *end++ = ',';
    end = trained.empty() || trained[i] != 0 ? write_decimal(ids[i], end) : std::copy_n("-100", 4, end);
  }
  out.set_end(end);
}

// A record begins with its first id, not with its first fragment, which may be empty: --file-tokens must be
// free to put it in the next file. Whatever a trainer is to read has the name that transformers expects.
void append_record(const TokenEncoding& encoding, const TokenBatch& batch, const Fragment& fragment,
                   RenderedTokens& out) {
  const std::span<const TokenId> ids = batch.ids_of(fragment);
  const bool continues = fragment.first_index != 0;
  if (!continues && (!ids.empty() || fragment.ends_document)) {
    const bool is_for_trainer = encoding.with_labels || encoding.keeps_labels || encoding.packed;
    out.bytes.append(is_for_trainer ? R"({"input_ids":[)"sv : R"({"ids":[)"sv);
  }
  append_ids(ids, continues, ',', out.bytes);
  const auto later_list = [&](std::string_view start, RenderedTokens::Waiting& waiting) -> Buffer<char>& {
    if (!fragment.ends_document) return waiting.text;
    out.bytes.append(start);
    if (continues) waiting.due = out.bytes.size();
    return out.bytes;
  };
  if (encoding.with_labels)
    append_labels(encoding, batch, fragment, later_list(R"(],"labels":[)", out.waiting[0]));
  if (encoding.offsets) append_offsets(batch, fragment, later_list(R"(],"offsets":[)", out.waiting[1]));
  if (!fragment.ends_document) return;
  if (encoding.packed) {
    out.bytes.append(R"(],"seq_lengths":[)"sv);
    append_ids(seq_lengths_of(batch, fragment), false, ',', out.bytes);
  }
  out.bytes.push_back(']');
  if (encoding.with_kept && !batch.kept.empty() && !batch.kept[place_in(batch, fragment)].empty()) {
    out.bytes.push_back(',');
    out.bytes.append(batch.kept[place_in(batch, fragment)]);
  }
  out.bytes.append("}\n"sv);
}

void append_mask(const TokenEncoding& encoding, const TokenBatch& batch, const Fragment& fragment,
                 Buffer<std::uint8_t>& out) {
  const std::size_t size = fragment.ids_end - fragment.ids_begin;
  std::uint8_t* const start = out.room(size);
  out.set_end(std::fill_n(start, size, 1));
  std::ranges::copy(mask_of(encoding, batch, fragment), start);
  if (!encoding.packed) return;
  const std::span<const std::uint32_t> lengths = seq_lengths_of(batch, fragment);
  std::fill(start + std::accumulate(lengths.begin(), lengths.end(), std::size_t{0}), out.end(), 0);
}

}  // namespace

std::span<const std::uint32_t> seq_lengths_of(const TokenBatch& batch, const Fragment& row) {
  const std::size_t place = place_in(batch, row);
  const std::uint32_t* const lengths = batch.seq_lengths.data();
  return {lengths + (place == 0 ? 0 : batch.seq_lengths_ends[place - 1]),
          lengths + batch.seq_lengths_ends[place]};
}

void append_binary_ids(std::span<const TokenId> ids, TokenDtype dtype, Buffer<char>& out) {
  if (dtype == TokenDtype::u16) return append_narrowed(ids, out);
  if (dtype == TokenDtype::u32) return out.append(as_bytes(ids));
  for (const std::int64_t id : ids) out.append(as_bytes(std::span(&id, 1)));
}

void render_tokens(const TokenEncoding& encoding, const TokenBatch& batch,
                   std::span<const Fragment> fragments, RenderedTokens& out) {
  out.bytes.clear();
  out.mask.clear();
  out.with_labels = encoding.with_labels;
  for (RenderedTokens::Waiting& waiting : out.waiting) {
    waiting.text.clear();
    waiting.due.reset();
  }
  if (encoding.with_mask) {
    for (const Fragment& fragment : fragments) append_mask(encoding, batch, fragment, out.mask);
  }
  if (fragments.empty() || encoding.format == TokenFormat::parquet)
    return;  // ParquetFile takes the ids themselves
  if (is_binary(encoding.format)) {
    const auto ids =
        batch.ids_of({.ids_begin = fragments.front().ids_begin, .ids_end = fragments.back().ids_end});
    return append_binary_ids(ids, encoding.dtype, out.bytes);
  }
  for (const Fragment& fragment : fragments) {
    if (encoding.format == TokenFormat::jsonl) {
      append_record(encoding, batch, fragment, out);
    } else {
      append_ids(batch.ids_of(fragment), fragment.first_index != 0, ' ', out.bytes);
      if (fragment.ends_document) out.bytes.push_back('\n');
    }
  }
}

}  // namespace tessera

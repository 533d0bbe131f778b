#include "commands/sharing/token_replay.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>

#include "shards/packing.h"
#include "tensor/npy_header.h"
#include "token_files/megatron_index.h"

namespace tessera::sharing {
namespace {

// A batch of this many ids stays in a core's L2 cache on its way through.
constexpr std::size_t kBatchTokens = 32 << 10;

std::size_t header_size(TokenFormat format) {
  constexpr std::uint64_t kAnyShape[] = {0};
  return format == TokenFormat::npy    ? format_npy_header("<u2", kAnyShape).size()
         : format == TokenFormat::llmc ? sizeof(LlmcHeader)
                                       : 0;
}

// Groups of a fixed size are what the compiler makes vector code of. The last reaches into the buffers'
// padding.
void append_widened(std::string_view bytes, Buffer<TokenId>& ids) {
  constexpr std::size_t kGroup = 8;
  const std::size_t count = bytes.size() / 2;
  TokenId* const out = ids.room(count);
  for (std::size_t at = 0; at < count; at += kGroup) {
    std::uint16_t narrow[kGroup];
    std::memcpy(narrow, bytes.data() + 2 * at, sizeof narrow);
    std::copy_n(narrow, kGroup, out + at);
  }
  ids.set_end(out + count);
}

// Takes the next number from `text`, whatever comes before it.
std::optional<std::uint64_t> take_number(std::string_view& text) {
  const char* const end = text.data() + text.size();
  const char* const start = std::find_if(text.data(), end, [](char c) { return c >= '0' && c <= '9'; });
  std::uint64_t number = 0;
  text = {std::from_chars(start, end, number).ptr, end};
  return start == end ? std::nullopt : std::optional(number);
}

}  // namespace

void TokenReplay::add_file(const std::string& path, const std::string& index_path,
                           bool ends_within_document) {
  InputFile file(path);
  if (!is_binary(encoding_.format)) {
    const MappedFile mapped(file);
    for (std::string_view rest = mapped.bytes(); !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
      add_line(line, !rest.empty() || !ends_within_document);
    }
  } else if (encoding_.format == TokenFormat::megatron) {
    MegatronIndexReader index(index_path);
    while (const std::optional<std::uint64_t> length = index.next_document()) add_binary(file, *length, true);
  } else {
    block_.resize(header_size(encoding_.format));
    const std::uint64_t rest = file.size().value_or(0) - file.read(block_);
    add_binary(file, rest / size_of(encoding_.dtype), false);
  }
  unread_ = {};
  flush();
}

void TokenReplay::add_binary(InputFile& file, std::uint64_t count, bool ends_document) {
  const std::size_t width = size_of(encoding_.dtype);
  do {
    if (unread_.empty() && count != 0) {
      block_.resize(kBatchTokens * width);
      unread_ = {block_.data(), file.read(block_) / width * width};
      with_place(file.name(), [&] { shards::require_sound(!unread_.empty()); });
    }
    const std::size_t taken = std::min<std::uint64_t>(count, unread_.size() / width);
    const std::size_t begin = batch_.ids.size();
    if (encoding_.dtype == TokenDtype::u16) {
      append_widened(unread_.substr(0, taken * width), batch_.ids);
    } else {
      batch_.ids.append({reinterpret_cast<const TokenId*>(unread_.data()), taken});
    }
    unread_.remove_prefix(taken * width);
    count -= taken;
    add_fragment(begin, 0, ends_document && count == 0);
  } while (count != 0);
}

// A line is `1 2`, {"ids":[1,2]} or {"ids":[1,2],"offsets":[[0,3],[3,5]]}: the ids end at the first bracket
// that closes.
void TokenReplay::add_line(std::string_view line, bool ends_document) {
  std::string_view ids = line.substr(0, line.find(']'));
  std::string_view offsets = line.substr(ids.size());
  std::optional<std::uint64_t> id = take_number(ids);
  do {
    // Spans are 32 bits wide, so they count from a little before the fragment's first.
    std::string_view ahead = offsets;
    const std::uint64_t first = take_number(ahead).value_or(0);
    const std::uint64_t origin = first - std::min<std::uint64_t>(first, kMaxUncutBytes);
    const auto take_offset = [&] {
      return static_cast<std::uint32_t>(take_number(offsets).value_or(0) - origin);
    };
    const std::size_t begin = batch_.ids.size();
    for (; id && batch_.ids.size() - begin < kBatchTokens; id = take_number(ids)) {
      batch_.ids.push_back(static_cast<TokenId>(*id));
      if (encoding_.offsets) batch_.spans.push_back({take_offset(), take_offset()});
    }
    add_fragment(begin, origin, ends_document && !id);
  } while (id);
}

void TokenReplay::add_fragment(std::size_t ids_begin, std::uint64_t first_byte, bool ends_document) {
  batch_.fragments.push_back({.ids_begin = ids_begin,
                              .ids_end = batch_.ids.size(),
                              .document = documents_,
                              .first_index = tokens_in_document_,
                              .first_byte = first_byte,
                              .starts_document = tokens_in_document_ == 0,
                              .ends_document = ends_document});
  const std::size_t added = batch_.ids.size() - ids_begin;
  tokens_ += added;
  documents_ += ends_document;
  tokens_in_document_ = ends_document ? 0 : tokens_in_document_ + added;
  if (!ends_document || batch_.ids.size() + batch_.fragments.size() >= kBatchTokens) flush();
}

void TokenReplay::flush() {
  if (!batch_.fragments.empty()) take_(batch_);
  batch_.fragments.clear();
  batch_.ids.clear();
  batch_.spans.clear();
}

}  // namespace tessera::sharing

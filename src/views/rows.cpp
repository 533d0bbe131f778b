#include "views/rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/utf8.h"

namespace tessera::views {
namespace {

std::size_t size_announced_by(char lead) { return std::countl_one(static_cast<unsigned char>(lead)); }

// How many bytes at the end begin a character without finishing it.
std::size_t unfinished_size(std::string_view bytes) {
  if (bytes.empty() || static_cast<unsigned char>(bytes.back()) < 0x80) return 0;
  for (std::size_t size = 1; size <= std::min<std::size_t>(bytes.size(), 3); ++size) {
    const char byte = bytes[bytes.size() - size];
    if (utf8::is_continuation(byte)) continue;
    return size < size_announced_by(byte) && size_announced_by(byte) <= 4 ? size : 0;
  }
  return 0;
}

PartialCharacter partial(char32_t character, std::size_t size) {
  return {character, static_cast<std::uint32_t>(size)};
}

}  // namespace

std::string Row::part_of() const {
  std::string characters;
  if (continued) utf8::append(characters, continued.character);
  if (begun) utf8::append(characters, begun.character);
  return characters;
}

Row::Row() = default;

std::string Row::text() const {
  return kind == TokenKind::unused ? fmt::format("<{}>", id) : std::string(bytes);
}

std::string Row::running_text() const {
  if (kind == TokenKind::unused) return text();
  std::string text(bytes.substr(continued.size, bytes.size() - continued.size - begun.size));
  if (begun) utf8::append(text, begun.character);
  return text;
}

void RowBuilder::add(const DocumentPart& part, std::size_t first, std::size_t last) {
  if (part.doc != doc_) end_document();
  doc_ = part.doc;
  index_ = std::max(index_, part.first_index);
  const auto guesses_at = [&](std::span<const Guess> all, std::size_t i) {
    const std::size_t count = all.size() / part.ids.size();
    const std::span<const Guess> own = all.subspan(i * count, count);
    return std::vector(own.begin(), own.end());
  };
  for (const std::int64_t id : part.ids.subspan(first, last - first)) {
    if (vocabulary_.contains(id)) __builtin_prefetch(vocabulary_.bytes(id).data());
  }
  for (std::size_t i = first; i < last; ++i, ++index_) {
    const std::int64_t id = part.ids[i];
    if (id == kNoToken) {
      unfinished_.clear();
      continue;
    }
    Row& row = rows_.emplace_back();
    row.doc = doc_;
    row.index = index_;
    row.id = static_cast<std::int32_t>(id);
    if (!part.trained.empty()) row.trained = part.trained[i] != 0;
    if (i < part.labels.size()) row.label = part.labels[i];
    row.choice = part.choice;
    if (!vocabulary_.contains(id)) {
      row.start = row.end = decoded_size_;
      unfinished_.clear();
      continue;
    }
    row.kind = vocabulary_.kind(row.id);
    row.bytes = vocabulary_.bytes(row.id);
    if (part.spans.empty()) {
      const std::size_t size = decoder_.next(row.id).size();
      row.end = decoded_size_ += size;
      row.start = row.end - std::min(size, row.bytes.size());  // after a label's space
    } else {
      row.start = part.spans_origin + part.spans[i].start;
      row.end = part.spans_origin + part.spans[i].end;
    }
    if (!part.scores.empty() && part.scores[i].scored()) {
      row.score = part.scores[i];
      row.top = guesses_at(part.top, i);
      if (!part.baseline.empty()) row.baseline = part.baseline[i];
      row.baseline_top = guesses_at(part.baseline_top, i);
    }
    follow_characters(row.bytes);
  }
}

void RowBuilder::end_document() {
  index_ = 0;
  decoded_size_ = 0;
  decoder_.end_document();
  unfinished_.clear();
}

void RowBuilder::drop_settled() {
  rows_.erase(rows_.begin(), rows_.begin() + static_cast<std::ptrdiff_t>(settled_count()));
  unfinished_row_ = 0;
}

void RowBuilder::follow_characters(std::string_view bytes) {
  if (!unfinished_.empty()) bytes.remove_prefix(continue_character(bytes));
  if (const std::size_t size = unfinished_size(bytes); size != 0) {
    unfinished_ = bytes.substr(bytes.size() - size);
    unfinished_row_ = rows_.size() - 1;
    unfinished_head_ = size;
  }
}

// Returns how many bytes of the newest row went to the unfinished character.
std::size_t RowBuilder::continue_character(std::string_view bytes) {
  const std::size_t missing = size_announced_by(unfinished_[0]) - unfinished_.size();
  const std::string_view taken = bytes.substr(0, missing);
  if (taken.empty() || !std::ranges::all_of(taken, utf8::is_continuation)) {
    unfinished_.clear();
    return 0;
  }
  unfinished_ += taken;
  if (taken.size() < missing) return taken.size();

  if (const utf8::Char whole = utf8::decode(unfinished_, 0); whole.valid()) {
    rows_[unfinished_row_].begun = partial(whole.code, unfinished_head_);
    for (std::size_t i = unfinished_row_ + 1; i + 1 < rows_.size(); ++i) {
      rows_[i].continued = partial(whole.code, rows_[i].bytes.size());
    }
    rows_.back().continued = partial(whole.code, taken.size());
  }
  unfinished_.clear();
  return taken.size();
}

}  // namespace tessera::views

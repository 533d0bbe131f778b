#include "token_files/border_log.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/decimal.h"

namespace tessera {

void BorderLog::add(std::span<const Fragment> fragments, std::uint64_t& room) {
  // Usually nothing is to be noted but the last whole document, and short lines would feel a step for each.
  const std::uint64_t end = end_ + (fragments.back().ids_end - fragments.front().ids_begin);
  if (room == 0 && fragments.size() > 2 && begin_ / kLandmarkStep == end / kLandmarkStep) {
    documents_ += fragments.size() - 2;
    fragments = fragments.last(2);
    begin_ = end_ = end - (fragments.back().ids_end - fragments.front().ids_begin);
  }
  for (const Fragment& fragment : fragments) {
    end_ += fragment.ids_end - fragment.ids_begin;
    if (fragment.ends_document) end_document(room);
  }
}

void BorderLog::end_document(std::uint64_t& room) {
  if (room != 0) note_length(static_cast<std::int64_t>(end_ - begin_), room);
  last_ = {documents_++, begin_, end_};
  if (begin_ / kLandmarkStep != end_ / kLandmarkStep) landmarks_.push_back(last_);
  begin_ = end_;
}

void BorderLog::add_row(std::uint64_t tokens, std::span<const std::uint32_t> lengths, std::uint64_t& room) {
  for (const std::uint32_t length : lengths) {
    end_ += length;
    end_document(room);
    tokens -= length;
  }
  if (tokens != 0 && room != 0) note_length(-static_cast<std::int64_t>(tokens), room);
  begin_ = end_ += tokens;
}

void BorderLog::note_length(std::int64_t length, std::uint64_t& room) {
  constexpr std::size_t kLongest = 22;
  const std::size_t before = lengths_.size();
  char* end = lengths_.room(kLongest);
  if (before != 0) *end++ = ' ';
  if (length < 0) *end++ = '-';
  lengths_.set_end(write_decimal(std::abs(length), end));
  room -= std::min<std::uint64_t>(room, lengths_.size() - before);
}

// The last document lets a reader pass over the whole file.
void BorderLog::finish(Manifest::File& file) {
  constexpr std::uint64_t kLeastWorthAJump = 1 << 16;
  if (end_ >= kLeastWorthAJump && (landmarks_.empty() || landmarks_.back().end != last_.end))
    landmarks_.push_back(last_);
  file.lengths = PaddedText(std::exchange(lengths_, {}));
  file.landmarks = std::move(landmarks_);
}

}  // namespace tessera

// Best-fit decreasing: the longest item first, each into the fullest row that has room for it.
#pragma once

#include <cstdint>
#include <queue>
#include <utility>
#include <vector>

namespace tessera::pack {

// Items only get shorter, so the rows that have room for the next one form a stack with the fullest on top:
// a row that joins them has less room than any that is there, and one that takes an item gets fuller still.
class BestFit {
 public:
  explicit BestFit(std::uint64_t row_length) : row_length_(row_length) {}

  // Returns the item's row. Its length is from 1 to that of a row, and no more than the last one's.
  std::uint64_t place(std::uint64_t length) {
    for (; !too_full_.empty() && too_full_.top().first >= length; too_full_.pop())
      with_room_.push_back(too_full_.top());
    if (with_room_.empty()) with_room_.emplace_back(row_length_, rows_++);
    const auto [room, row] = with_room_.back();
    with_room_.back().first -= length;
    if (room < 2 * length) {
      with_room_.pop_back();
      if (room != length) too_full_.emplace(room - length, row);
    }
    return row;
  }

  std::uint64_t rows() const { return rows_; }

 private:
  using Row = std::pair<std::uint64_t, std::uint64_t>;  // its room, and its number

  std::uint64_t row_length_;
  std::uint64_t rows_ = 0;
  std::vector<Row> with_room_;
  std::priority_queue<Row> too_full_;  // for now
};

}  // namespace tessera::pack

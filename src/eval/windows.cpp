#include "eval/windows.h"

#include <algorithm>
#include <utility>

namespace tessera::eval {

// A rolling window of W inputs is a passage of W + 1 ids, whose first is the last of the one before.
WindowCutter WindowCutter::rolling(std::size_t window, TokenId begin, UnitSink sink) {
  return {window + 1, window, begin, std::move(sink)};
}

WindowCutter WindowCutter::strided(std::size_t window, std::size_t stride, UnitSink sink) {
  return {window, stride, std::nullopt, std::move(sink)};
}

WindowCutter::WindowCutter(std::size_t length, std::size_t step, std::optional<TokenId> begin, UnitSink sink)
    : length_(length), step_(step), begin_(begin), sink_(std::move(sink)) {
  start_document();
}

void WindowCutter::start_document() {
  ids_.clear();
  if (begin_) ids_.push_back(*begin_);
  start_ = 0;
  reached_ = ids_.size();
}

void WindowCutter::add(std::span<const TokenId> ids, std::span<const TextSpan> spans, std::uint64_t origin) {
  for (std::size_t i = 0; i < ids.size(); ++i) {
    // A full window waits for one more token, so that end_document() has the last one to mark.
    if (ids_.size() == start_ + length_) {
      Unit unit = cut(start_, ids_.size());
      unit.ends_document = false;
      sink_(std::move(unit));
      // This window's ids stay, for a short last window to reach back into.
      ids_.erase(ids_.begin(), ids_.end() - static_cast<std::ptrdiff_t>(length_));
      start_ = step_;
      reached_ = length_;
    }
    ids_.push_back(ids[i]);
    if (spans.empty()) continue;
    if (spans_.empty()) spans_origin_ = origin;
    const auto shift = static_cast<std::uint32_t>(origin - spans_origin_);
    spans_.push_back({spans[i].start + shift, spans[i].end + shift});
  }
}

void WindowCutter::end_document(TextSize size) {
  const std::size_t end = ids_.size();
  Unit unit = cut(begin_ ? end - std::min(end, length_) : start_, end);
  unit.size = size;
  sink_(std::move(unit));
  ++document_;
  start_document();
}

Unit WindowCutter::cut(std::size_t start, std::size_t end) {
  const TokenId* ids = ids_.data();
  const std::size_t first_scored = std::min(std::max(reached_, start + 1), end);
  Unit unit{.document = document_, .unscored = {ids + reached_, ids + first_scored}};
  if (first_scored < end) unit.passages.push_back({{ids + start, ids + end}, end - first_scored});
  unit.spans = std::exchange(spans_, {});
  unit.spans_origin = spans_origin_;
  return unit;
}

}  // namespace tessera::eval

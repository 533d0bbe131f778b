#include "eval/windows.h"

#include <algorithm>
#include <utility>

namespace tessera::eval {

// A rolling window of W inputs is a sequence of W + 1 ids, whose first is the last of the one before.
WindowCutter WindowCutter::rolling(std::size_t window, TokenId bos, RequestSink sink) {
  return {Kind::rolling, window + 1, window, bos, std::move(sink)};
}

WindowCutter WindowCutter::strided(std::size_t window, std::size_t stride, RequestSink sink) {
  return {Kind::strided, window, stride, std::nullopt, std::move(sink)};
}

WindowCutter WindowCutter::halves(std::size_t window, std::optional<TokenId> bos, RequestSink sink) {
  return {Kind::halves, window, window, bos, std::move(sink)};
}

WindowCutter::WindowCutter(Kind kind, std::size_t length, std::size_t step, std::optional<TokenId> bos,
                           RequestSink sink)
    : kind_(kind), length_(length), step_(step), bos_(bos), sink_(std::move(sink)) {
  start_document();
}

void WindowCutter::start_document() {
  ids_.clear();
  if (bos_) ids_.push_back(*bos_);
  start_ = 0;
  reached_ = ids_.size();
}

void WindowCutter::add(std::span<const TokenId> ids, std::span<const TextSpan> spans, std::uint64_t origin) {
  for (std::size_t i = 0; i < ids.size(); ++i) {
    // A full window waits for one more token, so that end_document() has the last one to mark.
    if (ids_.size() == start_ + length_) {
      Request request = cut(start_, ids_.size());
      request.ends_document = false;
      sink_(std::move(request));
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
  Request request = cut(kind_ == Kind::rolling ? end - std::min(end, length_) : start_, end);
  // A loss for each byte or word would mean nothing where half the text has no loss.
  if (kind_ != Kind::halves) request.size = size;
  sink_(std::move(request));
  ++document_;
  start_document();
}

Request WindowCutter::cut(std::size_t start, std::size_t end) {
  const TokenId* ids = ids_.data();
  std::size_t first_scored = std::min(std::max(reached_, start + 1), end);
  if (kind_ == Kind::halves) first_scored = end - start == length_ ? start + length_ / 2 + 1 : end;
  Request request{.document = document_, .unscored = {ids + reached_, ids + first_scored}};
  if (first_scored < end) {
    const bool has_bos = bos_ && (start == 0 || kind_ == Kind::halves);
    request.sequences.push_back(Sequence::scoring_last({ids + start, ids + end}, end - first_scored));
    request.sequences[0].has_added_bos = has_bos;
    if (has_bos) request.sequences[0].ids[0] = *bos_;
  }
  request.spans = std::exchange(spans_, {});
  request.spans_origin = spans_origin_;
  return request;
}

}  // namespace tessera::eval

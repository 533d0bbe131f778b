// A text with some stretches replaced, and the way from its spans back to the original's.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <vector>

#include "base/buffer.h"
#include "base/error.h"
#include "tokenize/tokenizer.h"

namespace tessera {

// Which of the tokens that come from one replacement cover the text that it replaced.
enum class Coverage : std::uint8_t { each_token, last_token };

class Rewrite {
 public:
  // The new text is appended to `out`. There is a way back only if `keeps_changes`.
  Rewrite(PaddedText original, Buffer<char>& out, bool keeps_changes)
      : original_(original), out_(out), first_(out.size()), keeps_changes_(keeps_changes) {}

  // Stretches come in order.
  void replace(std::uint32_t start, std::uint32_t end, std::string_view replacement) {
    copy_until(start);
    const auto at = static_cast<std::uint32_t>(out_.size() - first_);
    out_.append(replacement);
    if (keeps_changes_)
      changes_.push_back({{start, end}, {at, static_cast<std::uint32_t>(out_.size() - first_)}});
    copied_ = end;
    changed_ = true;
    if (out_.size() - first_ > kMaxBytes) refuse_growth();
  }

  void finish() {
    if (changed_) copy_until(original_.size());
    size_ = out_.size() - first_;
  }

  // After finish(). It holds until `out` grows.
  PaddedText text() const { return changed_ ? PaddedText(out_).substr(first_, size_) : original_; }

  // Text that was removed belongs to the token before it, except at the very end.
  TextSpan to_original(TextSpan span, Coverage coverage = Coverage::each_token) const {
    const std::uint32_t start = position(span.start, false);
    std::uint32_t end = position(span.end, coverage == Coverage::each_token);
    if (changed_ && span.end == size_ && changes_.back().after.start == size_)
      end = std::max(start, changes_.back().before.start);
    return {start, end};
  }

  // The same place in the original, unless it is inside a replacement or text was removed there.
  std::optional<std::uint32_t> exact_position(std::uint32_t at) const {
    const Change* last = last_change_before(at);
    if (last != nullptr && (at < last->after.end || at == last->after.start)) return std::nullopt;
    return position(at, false);
  }

 private:
  // Positions have 32 bits, and a step can make a text many times longer.
  static constexpr std::size_t kMaxBytes = 4 * kMaxUncutBytes;

  struct Change {
    TextSpan before, after;
  };

  [[noreturn, gnu::noinline]] static void refuse_growth() {
    fail("normalizing makes a text over the limit of {} MiB; check the tokenizer", kMaxBytes >> 20);
  }

  // Changes are often a few bytes apart, and a copy of a fixed size into the padding is then much quicker.
  void copy_until(std::size_t end) {
    constexpr std::size_t kShort = 32;
    const std::size_t size = end - copied_;
    char* const to = out_.room(size);
    std::memcpy(to, original_.data() + copied_, kShort);
    if (size > kShort) std::memcpy(to, original_.data() + copied_, size);
    out_.set_end(to + size);
  }

  const Change* last_change_before(std::uint32_t at) const {
    const auto next = std::ranges::partition_point(
        changes_, [&](const Change& c) { return c.after.start < at || c.after.end == at; });
    return next == changes_.begin() ? nullptr : &*std::prev(next);
  }

  std::uint32_t position(std::uint32_t at, bool rounds_up) const {
    const Change* last = last_change_before(at);
    if (last == nullptr) return at;
    if (at >= last->after.end) return at - last->after.end + last->before.end;
    return rounds_up ? last->before.end : last->before.start;
  }

  PaddedText original_;
  Buffer<char>& out_;
  std::size_t first_;  // in `out_`
  std::size_t size_ = 0;
  std::uint32_t copied_ = 0;
  bool keeps_changes_;
  bool changed_ = false;
  std::vector<Change> changes_;
};

}  // namespace tessera

// A text with some stretches replaced, and the way from its spans back to the original's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "tokenize/tokenizer.h"

namespace tessera {

class Rewrite {
 public:
  // `out` is cleared, and receives the new text.
  Rewrite(PaddedText original, Buffer<char>& out) : original_(original), out_(out) { out_.clear(); }

  // Stretches come in order.
  void replace(std::uint32_t start, std::uint32_t end, std::string_view replacement) {
    out_.append(original_.substr(copied_, start - copied_));
    const auto at = static_cast<std::uint32_t>(out_.size());
    out_.append(replacement);
    changes_.push_back({{start, end}, {at, static_cast<std::uint32_t>(out_.size())}});
    copied_ = end;
  }

  PaddedText finish() {
    if (changes_.empty()) return original_;
    out_.append(original_.substr(copied_));
    return out_;
  }

  // A span that reaches into a replacement covers all that was replaced.
  TextSpan to_original(TextSpan span) const {
    return {position(span.start, false), position(span.end, true)};
  }

 private:
  struct Change {
    TextSpan before, after;
  };

  std::uint32_t position(std::uint32_t at, bool is_end) const {
    const auto next = std::ranges::partition_point(
        changes_, [&](const Change& c) { return c.after.start < at || c.after.end == at; });
    if (next == changes_.begin()) return at;
    const Change& last = *std::prev(next);
    if (at >= last.after.end) return at - last.after.end + last.before.end;
    return is_end ? last.before.end : last.before.start;
  }

  PaddedText original_;
  Buffer<char>& out_;
  std::uint32_t copied_ = 0;
  std::vector<Change> changes_;
};

}  // namespace tessera

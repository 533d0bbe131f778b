// The texts of a tokenizer's special tokens, to be found in what a template wrote.
#pragma once

#include <algorithm>
#include <bitset>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tessera::chat {

class SpecialTokens {
 public:
  SpecialTokens(std::vector<std::string> texts, std::string eos)
      : texts_(std::move(texts)), eos_(std::move(eos)) {
    texts_.push_back(eos_);
    std::erase(texts_, "");
    std::ranges::sort(texts_);
    for (const std::string& text : texts_) first_bytes_.set(static_cast<unsigned char>(text[0]));
  }

  std::string_view eos() const { return eos_; }

  // The length of the longest one that the text starts with, or 0.
  std::size_t at_start_of(std::string_view text) const {
    if (text.empty() || !first_bytes_[static_cast<unsigned char>(text[0])]) return 0;
    // The last one that sorts no later than the text is its prefix, or shows how long a prefix can be.
    for (auto end = texts_.end();
         (end = std::upper_bound(texts_.begin(), end, text, std::less<>())) != texts_.begin();) {
      const std::string& nearest = end[-1];
      if (text.starts_with(nearest)) return nearest.size();
      text = text.substr(0, std::ranges::mismatch(text, nearest).in1 - text.begin());
    }
    return 0;
  }

  // The last one in the text, or nothing.
  std::string_view last_in(std::string_view text) const {
    std::string_view last;
    while (!text.empty()) {
      const std::size_t size = at_start_of(text);
      if (size != 0) last = text.substr(0, size);
      text.remove_prefix(std::max<std::size_t>(size, 1));
    }
    return last;
  }

 private:
  std::vector<std::string> texts_;
  std::string eos_;
  std::bitset<256> first_bytes_;
};

}  // namespace tessera::chat

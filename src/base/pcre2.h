// A compiled pattern of PCRE2, which any number of threads may use at once. Errors name no place.
#pragma once

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "base/utf8.h"

namespace tessera {

class Pcre2 {
 public:
  Pcre2(std::string_view pattern, std::uint32_t flags);

  // The begin and the end of the first match from text[from] on.
  std::optional<std::pair<std::size_t, std::size_t>> find(std::string_view text, std::size_t from,
                                                          std::uint32_t flags = 0) const;

  // Calls visit(begin, end) for each match. As in Rust, an empty one right after another does not count.
  template <class Visit>
  void for_each_match(std::string_view text, std::uint32_t flags, Visit visit) const {
    std::size_t last_end = text.npos;
    for (std::size_t from = 0; const auto match = find(text, from, flags);) {
      const auto [begin, end] = *match;
      if (end != std::exchange(last_end, end)) visit(begin, end);
      if (end == text.size()) return;
      from = begin == end ? end + utf8::decode(text, end).size : end;
    }
  }

 private:
  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> code_{nullptr, pcre2_code_free};
};

}  // namespace tessera

#include "eval/text_meter.h"

#include "base/text.h"
#include "base/utf8.h"

namespace tessera::eval {

void TextMeter::add(std::string_view text) {
  constexpr std::size_t kLongestUnfinishedCharacter = 3;
  size_.bytes += text.size();
  uncounted_ += text;
  count_all_but(kLongestUnfinishedCharacter);
}

TextSize TextMeter::finish() {
  count_all_but(0);
  const TextSize size = size_;
  *this = {};
  return size;
}

void TextMeter::count_all_but(std::size_t last_bytes) {
  std::size_t at = 0;
  while (at + last_bytes < uncounted_.size()) {
    const utf8::Char next = utf8::decode(uncounted_, at);
    const bool is_whitespace = strip_left(std::string_view(uncounted_).substr(at, next.size)).empty();
    size_.words += is_whitespace && !in_whitespace_;
    in_whitespace_ = is_whitespace;
    at += next.size;
  }
  uncounted_.erase(0, at);
}

}  // namespace tessera::eval

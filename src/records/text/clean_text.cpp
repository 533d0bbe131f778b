#include "records/text/clean_text.h"

#include <simdjson.h>

#include <algorithm>

#include "base/utf8.h"

namespace tessera {
namespace {

constexpr bool is_python_space(char32_t c) {
  if (c < 0x80) return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ');
  return c == 0x85 || c == 0xA0 || c == 0x1680 || (c >= 0x2000 && c <= 0x200A) || c == 0x2028 ||
         c == 0x2029 || c == 0x202F || c == 0x205F || c == 0x3000;
}

// `text` begins with an invalid byte. One U+FFFD stands for as many bytes as could have begun a character.
std::size_t invalid_sequence_size(std::string_view text) {
  for (std::size_t size = std::min<std::size_t>(text.size(), 3); size > 1; --size) {
    char completed[] = {'\x80', '\x80', '\x80', '\x80'};
    text.copy(completed, size);
    if (utf8::decode({completed, sizeof completed}, 0).size > size) return size;
  }
  return 1;
}

}  // namespace

std::string_view strip_left(std::string_view text) {
  while (!text.empty()) {
    const utf8::Char first = utf8::decode(text, 0);
    if (!is_python_space(first.code)) break;
    text.remove_prefix(first.size);
  }
  return text;
}

std::string_view strip_right(std::string_view text) {
  while (!text.empty()) {
    const utf8::Char last = utf8::decode_before(text, text.size());
    if (!is_python_space(last.code)) break;
    text.remove_suffix(last.size);
  }
  return text;
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

std::string_view append_valid_utf8(Buffer<char>& out, std::string_view text) {
  const std::size_t start = out.size();
  while (true) {
    const std::size_t invalid = utf8::find_invalid(text);
    out.append(text.substr(0, invalid));
    if (invalid == std::string_view::npos) return {out.data() + start, out.end()};
    out.append(utf8::kReplacement);
    text.remove_prefix(invalid);
    text.remove_prefix(invalid_sequence_size(text));
  }
}

}  // namespace tessera

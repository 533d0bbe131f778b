#include "records/text/clean_text.h"

#include <simdjson.h>

#include <algorithm>

#include "base/utf8.h"

namespace tessera {
namespace {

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

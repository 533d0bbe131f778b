#include "base/escape.h"

#include <fmt/core.h>

#include "base/control_characters.h"
#include "base/utf8.h"

namespace tessera {

void append_escaped(std::string& out, std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    const utf8::Char next = utf8::decode(text, at);
    if (!next.valid()) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[at]));
    } else if (!acts_on_display(next.code)) {
      out += text.substr(at, next.size);
    } else if (next.code == '\n') {
      out += "\\n";
    } else if (next.code == '\t') {
      out += "\\t";
    } else if (next.code == '\r') {
      out += "\\r";
    } else {
      out += fmt::format("\\u{:04x}", static_cast<unsigned>(next.code));
    }
    at += next.size;
  }
}

std::string escaped(std::string_view text) {
  std::string out;
  append_escaped(out, text);
  return out;
}

}  // namespace tessera

#include "views/cells.h"

#include <fmt/core.h>

#include <cmath>

#include "base/escape.h"

namespace tessera::views {

std::string hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  for (const unsigned char byte : bytes) {
    out += kDigits[byte >> 4];
    out += kDigits[byte & 15];
  }
  return out;
}

std::string short_hex(std::string_view bytes) {
  constexpr std::size_t kMaxBytes = 10;
  return hex(bytes.substr(0, kMaxBytes)) + (bytes.size() > kMaxBytes ? "…" : "");
}

std::string number(float value) { return fmt::format("{}", value + 0.0F); }  // the sum turns -0 into 0

std::string json_number(float value) {
  return std::isfinite(value) ? number(value) : '"' + number(value) + '"';
}

std::string csv_quoted(std::string_view text, char delimiter) {
  if (text.find('"') == text.npos && text.find(delimiter) == text.npos) return std::string(text);
  std::string out = "\"";
  for (const char byte : text) out.append(byte == '"' ? 2 : 1, byte);
  return out += '"';
}

std::string text_cell(std::string_view text, char delimiter) {
  std::string cell = text.substr(0, 1).find_first_of("=+-@") == 0 ? "'" : "";
  append_escaped(cell, text);
  return csv_quoted(cell, delimiter);
}

std::string html_text(std::string_view text) {
  std::string out;
  for (const char byte : escaped(text)) {
    if (std::string_view("&<>\"'").find(byte) != std::string_view::npos) {
      out += fmt::format("&#{};", static_cast<int>(byte));
    } else {
      out += byte;
    }
  }
  return out;
}

std::string bytes_or_number(std::int64_t id, const Vocabulary& vocabulary) {
  return vocabulary.contains(id) ? std::string(vocabulary.bytes(id)) : fmt::format("<{}>", id);
}

}  // namespace tessera::views

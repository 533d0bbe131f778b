#include "base/json_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/control_characters.h"
#include "base/utf8.h"

namespace tessera {
namespace {

constexpr std::size_t kLongestEscape = 6;  // for one byte

enum class Escapes : bool { required, for_display };

template <Escapes escapes>
char* write_json_escaped(std::string_view text, char* out) {
  constexpr bool kForDisplay = escapes == Escapes::for_display;
  constexpr std::string_view kEscaped = kForDisplay ? "\n\"\\\t\r" : "\n\"\\\t\r\b\f", kLetters = "n\"\\trbf";
  for (std::size_t at = 0; at < text.size();) {
    const auto byte = static_cast<unsigned char>(text[at]);
    if (byte >= ' ' && (byte <= '~' || !kForDisplay) && byte != '"' && byte != '\\') [[likely]] {
      *out++ = text[at++];
      continue;
    }
    const utf8::Char next = utf8::decode(text, at);
    if (!next.valid()) {
      out = std::ranges::copy(fmt::format(R"(\\x{:02x})", byte), out).out;
    } else if (next.size > 1 && !acts_on_display(next.code)) {
      for (std::size_t i = 0; i < next.size; ++i) *out++ = text[at + i];
    } else if (const auto* found = std::ranges::find(kEscaped, text[at]); found != kEscaped.end()) {
      *out++ = '\\';
      *out++ = kLetters[found - kEscaped.begin()];
    } else {
      out = std::ranges::copy(fmt::format(R"(\u{:04x})", static_cast<unsigned>(next.code)), out).out;
    }
    at += next.size;
  }
  return out;
}

}  // namespace

void append_json_escaped(Buffer<char>& out, std::string_view text) {
  out.set_end(write_json_escaped<Escapes::required>(text, out.room(kLongestEscape * text.size())));
}

void append_json_string(Buffer<char>& out, std::string_view text) {
  out.push_back('"');
  out.set_end(write_json_escaped<Escapes::for_display>(text, out.room(kLongestEscape * text.size())));
  out.push_back('"');
}

std::string json_string(std::string_view text) {
  std::string out(kLongestEscape * text.size() + 2, '"');
  out.resize(write_json_escaped<Escapes::for_display>(text, &out[1]) + 1 - out.data());
  return out;
}

std::string json_real(double value) {
  if (std::isnan(value)) return "null";
  if (std::isinf(value)) return value > 0 ? R"("inf")" : R"("-inf")";
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace tessera

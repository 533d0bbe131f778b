#include "tokenize/formats/byte_level.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "base/utf8.h"
#include "tokenize/formats/lines.h"

namespace tessera::byte_level {
namespace {

// These bytes are written as the Latin-1 character of the same number, and the others from U+0100 on.
constexpr bool is_printable(char32_t byte) {
  return (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
}
constexpr std::size_t kPrintable = 188;

}  // namespace

std::array<char, 256> bytes_in_order() {
  std::array<char, 256> bytes{};
  std::iota(bytes.begin(), bytes.end(), 0);
  std::stable_partition(bytes.begin(), bytes.end(), [](unsigned char byte) { return is_printable(byte); });
  return bytes;
}

std::optional<std::string> bytes_of(std::string_view spelling) {
  static const std::array<char, 256> in_order = bytes_in_order();
  std::string bytes;
  for (std::size_t at = 0; at < spelling.size();) {
    const auto [code, size] = utf8::decode(spelling, at);
    if (code < 0x100 ? !is_printable(code) : code - 0x100 + kPrintable >= 256) return std::nullopt;
    bytes += code < 0x100 ? static_cast<char>(code) : in_order[code - 0x100 + kPrintable];
    at += size;
  }
  return bytes;
}

std::optional<SpelledMerge> split_merge(std::string_view line) {
  const std::size_t space = line.find(' ');
  if (space == std::string_view::npos || line.find(' ', space + 1) != std::string_view::npos)
    return std::nullopt;
  return SpelledMerge(line.substr(0, space), line.substr(space + 1));
}

std::vector<SpelledMerge> parse_merges(std::string_view text) {
  std::vector<SpelledMerge> merges;
  for_each_line(text, [&](std::string_view line, std::size_t number) {
    // Other lines that start with # are merges.
    if (merges.empty() && line.starts_with("#version")) return;
    const std::optional<SpelledMerge> merge = split_merge(line);
    if (!merge) fail("line {}: not two tokens with a space between them; check the file", number);
    merges.push_back(*merge);
  });
  return merges;
}

}  // namespace tessera::byte_level

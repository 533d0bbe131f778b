#include "tokenize/formats/byte_level.h"

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "base/error.h"
#include "tokenize/formats/lines.h"

namespace tessera::byte_level {
namespace {

// These bytes are written as the Latin-1 character of the same number, and the others from U+0100 on.
constexpr bool is_printable(char32_t byte) {
  return (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
}

}  // namespace

std::array<char, 256> bytes_in_order() {
  std::array<char, 256> bytes{};
  std::iota(bytes.begin(), bytes.end(), 0);
  std::stable_partition(bytes.begin(), bytes.end(), [](unsigned char byte) { return is_printable(byte); });
  return bytes;
}

// Every character has one or two bytes of UTF-8, in no order that a branch could predict.
std::optional<std::string> bytes_of(std::string_view spelling) {
  static constexpr auto kByteOfCode = [] {
    std::array<std::int16_t, 0x200> table{};
    table.fill(-1);
    for (std::int16_t byte = 0, moved = 0x100; byte < 0x100; ++byte)
      table[is_printable(byte) ? byte : moved++] = byte;
    return table;
  }();
  std::string bytes(spelling);
  char* out = bytes.data();
  for (const char *at = bytes.c_str(), *end = at + bytes.size(); at < end;) {
    const unsigned lead = static_cast<unsigned char>(at[0]), tail = static_cast<unsigned char>(at[1]);
    const unsigned is_pair = lead >> 7;
    const unsigned code = is_pair != 0 ? (lead & 0x07) << 6 | (tail & 0x3F) : lead;
    const bool is_broken_pair = lead - 0xC2 >= 4 || tail >> 6 != 2;
    if (kByteOfCode[code] < 0 || (is_pair & static_cast<unsigned>(is_broken_pair)) != 0) return std::nullopt;
    *out++ = static_cast<char>(kByteOfCode[code]);
    at += 1 + is_pair;
  }
  bytes.resize(out - bytes.data());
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

// Numbers of up to eight digits, converted all digits at once in the bytes of one word.
#pragma once

#include <bit>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <optional>

namespace tessera {

constexpr std::uint64_t kEveryByte = 0x0101010101010101;

// As std::to_chars, without its branches on the length, which ids make unpredictable. It may write 20 bytes.
inline char* write_decimal(std::uint64_t value, char* out) {
  if (value >= 100'000'000) [[unlikely]]
    return std::to_chars(out, out + 20, value).ptr;
  // 12345678 becomes (1234, 5678), then (12, 34, 56, 78), then a digit in each byte, the first lowest.
  const std::uint64_t fours = value / 10000 | value % 10000 << 32;
  const std::uint64_t high_pairs = (fours * 10486 >> 20) & 0x0000007F0000007F;
  const std::uint64_t pairs = high_pairs | (fours - 100 * high_pairs) << 16;
  const std::uint64_t tens = (pairs * 103 >> 10) & 0x000F000F000F000F;
  const std::uint64_t digits = tens | (pairs - 10 * tens) << 8;
  const int zeros = std::countr_zero(digits | 1ULL << 56) / 8;
  const std::uint64_t text = (digits + '0' * kEveryByte) >> 8 * zeros;
  std::memcpy(out, &text, sizeof text);
  return out + 8 - zeros;
}

// Eight bytes of text, the first lowest, in which each digit has become its value.
inline std::uint64_t load_digits(const char* text) {
  std::uint64_t word = 0;
  std::memcpy(&word, text, sizeof word);
  return word ^ '0' * kEveryByte;
}

// The top bit of the first byte that is no digit is set, and no bit below it.
inline std::uint64_t not_digits(std::uint64_t word) {
  return (word | (word + 0x76 * kEveryByte)) & 0x80 * kEveryByte;
}

// Each product joins neighbours: digits to pairs, pairs to fours, and fours to the number.
inline std::uint32_t join_digits(std::uint64_t word) {
  word = (word * (1 + (10 << 8)) >> 8) & 0x00FF00FF00FF00FF;
  word = (word * (1 + (100 << 16)) >> 16) & 0x0000FFFF0000FFFF;
  return static_cast<std::uint32_t>(word * (1 + (10000ULL << 32)) >> 32);
}

struct ShortDecimal {
  std::uint32_t value;
  std::uint32_t digits;  // 0 if there are none, or more than seven
};

// Reads eight bytes.
inline ShortDecimal read_short_decimal(const char* text) {
  const std::uint64_t word = load_digits(text);
  const std::uint32_t digits = std::countr_zero(not_digits(word)) / 8 % 8;
  return {join_digits(word << (64 - 8 * digits) % 64), digits};
}

// The same where the size is known. It gives nothing unless the text is one to eight digits.
inline std::optional<std::uint32_t> read_short_decimal(const char* text, std::size_t size) {
  const std::uint64_t word = load_digits(text) << (64 - 8 * size) % 64;
  if (size - 1 >= 8 || not_digits(word) != 0) return std::nullopt;
  return join_digits(word);
}

}  // namespace tessera

#include "tensor/element.h"

#include <algorithm>
#include <cstring>

namespace tessera {
namespace {

std::uint64_t read_bits(const char* address, ElementType type, bool big_endian) {
  static_assert(std::endian::native == std::endian::little);
  const auto read = [&]<class Bits>(Bits bits) -> std::uint64_t {
    std::memcpy(&bits, address, sizeof bits);
    return big_endian ? __builtin_bswap64(bits) >> (64 - 8 * sizeof bits) : bits;
  };
  switch (size_of(type)) {
    case 1:
      return read(std::uint8_t{});
    case 2:
      return read(std::uint16_t{});
    case 4:
      return read(std::uint32_t{});
    default:
      return read(std::uint64_t{});
  }
}

}  // namespace

float from_f16(std::uint16_t bits) {
  const std::uint32_t exponent = bits >> 10 & 31;
  const std::uint32_t fraction = bits & 1023;
  const std::uint32_t wide_exponent = exponent == 31 ? 255 : exponent + 127 - 15;
  const float magnitude = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                        : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

double read_real(const char* address, ElementType type, bool big_endian) {
  const std::uint64_t bits = read_bits(address, type, big_endian);
  switch (type) {
    case ElementType::f32:
      return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case ElementType::f16:
      return from_f16(bits);
    case ElementType::bf16:
      return from_bf16(bits);
    case ElementType::f64:
      return std::bit_cast<double>(bits);
    default:
      return static_cast<double>(read_integer(address, type, big_endian));
  }
}

std::int64_t read_integer(const char* address, ElementType type, bool big_endian) {
  const std::uint64_t bits = read_bits(address, type, big_endian);
  if (type >= ElementType::u8) return static_cast<std::int64_t>(std::min<std::uint64_t>(bits, INT64_MAX));
  const std::size_t unused = 64 - 8 * size_of(type);
  return static_cast<std::int64_t>(bits << unused) >> unused;
}

}  // namespace tessera

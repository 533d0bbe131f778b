// The header of NumPy's .npy format, versions 1 to 3. Errors name no place: add one with with_place().
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tessera {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  char kind = 0;              // NumPy's letter: f, i, u, b, or V for opaque bytes
  std::size_t item_size = 0;  // 1, 2, 4 or 8
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<std::uint64_t> shape;
  std::uint64_t count = 0;  // of elements; count * item_size is below 2^63
  std::size_t data_offset = 0;
};

// The size of the whole header, at most 1 MiB, from the file's first kNpyPreamble bytes.
constexpr std::size_t kNpyPreamble = 12;
std::size_t npy_header_size(std::string_view bytes);

// `bytes` starts with the header. The caller checks that the data is all there.
NpyHeader parse_npy_header(std::string_view bytes);

// For an array in C order of a type such as "<u2". Up to three axes always take 128 bytes, so a writer can
// fill in the shape last.
std::string format_npy_header(std::string_view type, std::span<const std::uint64_t> shape);

}  // namespace tessera

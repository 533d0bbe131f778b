#include <bit>

#include "base/error.h"
#include "tensor/formats.h"
#include "tensor/npy_header.h"

namespace tessera {
namespace {

ElementType element_type(const NpyHeader& header) {
  using enum ElementType;
  const int width = std::countr_zero(header.item_size);
  if (header.kind == 'i') return static_cast<ElementType>(static_cast<int>(i8) + width);
  if (header.kind == 'u') return static_cast<ElementType>(static_cast<int>(u8) + width);
  if (header.kind == 'b' && width == 0) return boolean;
  if (header.kind == 'f' && width > 0) return width == 1 ? f16 : width == 2 ? f32 : f64;
  // NumPy has no bf16 of its own, and saves that of ml_dtypes and JAX as two opaque bytes.
  if (header.kind == 'V' && width == 1) return bf16;
  fail("the array's type '{}{}' is not supported; save it as float32", header.kind, header.item_size);
}

}  // namespace

Tensor read_npy(std::string_view bytes) {
  const NpyHeader header = parse_npy_header(bytes);
  const std::string_view data = bytes.substr(header.data_offset);
  const std::uint64_t needed = header.count * header.item_size;
  if (data.size() < needed) {
    fail("truncated: the shape {} needs {} bytes of data, and there are {}; copy or save the file again",
         format_shape(header.shape), needed, data.size());
  }
  // Scoring the first of several numpy.save calls on one open file would silently leave the others out.
  if (data.substr(needed).starts_with(kNpyMagic)) {
    fail("byte {}: a second array follows the first; save each in a file of its own",
         header.data_offset + needed);
  }
  return {.type = element_type(header),
          .shape = header.shape,
          .fortran_order = header.fortran_order,
          .big_endian = header.big_endian,
          .data = data.data()};
}

}  // namespace tessera

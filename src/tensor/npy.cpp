#include "tensor/npy_header.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

#include "base/error.h"
#include "tensor/formats.h"

namespace tessera {
namespace {

constexpr std::size_t kMaxNpyHeaderBytes = 1 << 20;

[[noreturn]] void fail_npy_header(std::string_view cause) {
  fail("the npy header {}; save the array again with numpy.save", cause);
}

// Version 1 gives the length of its text in two bytes, the later ones in four.
std::size_t text_offset(std::string_view bytes) { return bytes[kNpyMagic.size()] == 1 ? 10 : 12; }

// Reads the few Python literals that a header holds.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool accept(std::string_view word) {
    skip_spaces();
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) fail_npy_header(fmt::format("lacks a '{}'", word));
  }

  void expect_comma_unless(std::string_view closing) {
    skip_spaces();
    if (!rest_.starts_with(closing)) expect(",");
  }

  bool at_end() {
    skip_spaces();
    return rest_.empty() || rest_.front() == '#';  // a comment
  }

  std::string_view string() {
    const char quote = accept("\"") ? '"' : (expect("'"), '\'');
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect({&quote, 1});
    return text;
  }

  bool boolean() { return accept("True") || (expect("False"), false); }

  std::vector<std::uint64_t> tuple() {
    std::vector<std::uint64_t> numbers;
    for (expect("("); !accept(")"); expect_comma_unless(")")) {
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), numbers.emplace_back());
      if (error != std::errc()) fail_npy_header("has a bad shape");
      rest_.remove_prefix(end - rest_.begin());
      accept("L");  // Python 2's long integers
    }
    return numbers;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  std::string_view rest_;
};

void parse_type(Literals& text, NpyHeader& header) {
  if (text.accept("[")) fail("the array holds records; save one field as a plain array of numbers");
  const std::string_view whole = text.string();
  std::string_view type = whole;
  header.big_endian = type.starts_with('>');
  if (type.find_first_of("<>|=") == 0) type.remove_prefix(1);
  if (type.starts_with('O')) {
    fail("the array holds pickled Python objects, which are never loaded; save a plain array of numbers");
  }
  if (type.size() != 2 || type.find_first_of("fiubV") != 0 || type.find_first_of("1248") != 1) {
    fail("the array's type '{}' is not supported; save integers or real numbers", whole.substr(0, 32));
  }
  header.kind = type[0];
  header.item_size = type[1] - '0';
}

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

std::size_t npy_header_size(std::string_view bytes) {
  if (!bytes.starts_with(kNpyMagic)) fail("not an npy file; save the array with numpy.save");
  if (bytes.size() < kNpyPreamble) fail_npy_header("is cut short");
  const int version = static_cast<unsigned char>(bytes[kNpyMagic.size()]);
  const int minor = static_cast<unsigned char>(bytes[kNpyMagic.size() + 1]);
  if (version < 1 || version > 3 || minor != 0)
    fail_npy_header(fmt::format("has the unknown version {}.{}", version, minor));
  std::uint32_t length = 0;
  std::memcpy(&length, bytes.data() + 8, text_offset(bytes) - 8);
  if (length < 2 || length > kMaxNpyHeaderBytes - kNpyPreamble) fail_npy_header("has an impossible length");
  return text_offset(bytes) + length;
}

NpyHeader parse_npy_header(std::string_view bytes) {
  NpyHeader header;
  header.data_offset = npy_header_size(bytes);
  if (bytes.size() < header.data_offset) fail_npy_header("is cut short");

  Literals text(bytes.substr(0, header.data_offset).substr(text_offset(bytes)));
  bool has_shape = false;
  for (text.expect("{"); !text.accept("}"); text.expect_comma_unless("}")) {
    const std::string_view key = text.string();
    text.expect(":");
    if (key == "descr") {
      parse_type(text, header);
    } else if (key == "fortran_order") {
      header.fortran_order = text.boolean();
    } else if (key == "shape") {
      header.shape = text.tuple();
      has_shape = true;
    } else {
      fail_npy_header("has an unknown key");
    }
  }
  if (header.kind == 0 || !has_shape) fail_npy_header("lacks the type or the shape");
  if (!text.at_end()) fail_npy_header("runs on into the data");
  if (!has_possible_size(header.shape, header.item_size)) fail_npy_header("claims an impossible size");
  header.count = count_of(header.shape);
  return header;
}

std::string format_npy_header(std::string_view type, std::span<const std::uint64_t> shape) {
  std::string axes;
  for (const std::uint64_t size : shape) axes += fmt::format("{}{}", axes.empty() ? "" : ", ", size);
  if (shape.size() == 1) axes += ',';

  constexpr std::size_t kTextOffset = 10;
  constexpr std::size_t kAlignment = 128;
  std::string text = fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", type, axes);
  text.append(kAlignment - 1 - (kTextOffset + text.size()) % kAlignment, ' ') += '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(text.size()),
                                     static_cast<char>(text.size() >> 8)};
  return std::string(kNpyMagic).append(version_and_length, sizeof version_and_length) + text;
}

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

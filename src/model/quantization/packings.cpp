#include "model/quantization/packings.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <optional>

#include "base/arithmetic.h"
#include "base/error.h"

namespace tessera {
namespace {

using enum Operation;

[[noreturn]] void fail_format(const Tensor& tensor, const Quantization& quantization) {
  fail("{}: {} {} fits no format in the config of {}; check that config.json and the weights belong together",
       tensor.place, name_of(tensor.type), format_shape(tensor.shape), quantization.method);
}

// The type for that many bits, in a run of types that begins with one bit.
ElementType with_bits(ElementType first, std::size_t bits) {
  return static_cast<ElementType>(static_cast<std::size_t>(first) + bits - 1);
}

// Widens the last axis to the codes that its bytes hold.
Tensor unpacked(const Tensor& stored, ElementType type) {
  Shape shape = stored.shape;
  const BlockSize block = block_of(type);
  if (!shape.empty()) shape.back() = bytes_of(stored.type, shape.back()) * block.values / block.bytes;
  // A view could not tell the rows of one column from a row.
  if (!shape.empty() && shape.back() == 1) shape.clear();
  return as_codes(stored, type, shape);
}

// Scales that are bytes are small floats.
Tensor as_scales(Tensor scales, ElementType if_bytes = ElementType::f8_e8m0) {
  if (scales.type == ElementType::u8) scales.type = if_bytes;
  return scales;
}

// The one format with such codes whose blocks these scales fit. AWQ and GPTQ store their inputs first.
WeightFormat format_of(const Tensor& codes, std::optional<std::size_t> bits, bool is_float,
                       const Tensor& scales, const Quantization& quantization) {
  std::optional<WeightFormat> chosen;
  for (WeightFormat format : quantization.formats) {
    if (quantization.packing != Packing::scaled) std::swap(format.block.rows, format.block.columns);
    format.block = block_within(codes, format.block);
    if (bits.value_or(format.bits) != format.bits || is_float != format.is_float ||
        !has_one_for_each(scales, codes, format.block))
      continue;
    if (chosen && chosen->block != format.block) {
      fail("{}: fits two group sizes in the config of {}; quantize the model with one", scales.place,
           quantization.method);
    }
    format.has_zero_points &= !chosen || chosen->has_zero_points;
    format.has_group_index &= !chosen || chosen->has_group_index;
    chosen = format;
  }
  if (!chosen) fail_format(scales, quantization);
  return *chosen;
}

// The bits of each of `count` codes that fill a row of these words.
std::size_t bits_in(const Tensor& words, std::uint64_t count, const Quantization& quantization) {
  for (const WeightFormat& format : quantization.formats) {
    if (words.type == ElementType::i32 && !words.shape.empty() && count < 1ULL << 32 &&
        count * format.bits == 32 * words.shape.back())
      return format.bits;
  }
  fail_format(words, quantization);
}

// The integers of compressed-tensors are signed, and it packs them with half of their range added.
void subtract_zero_points(Tensor& weight, const WeightTensors& tensors, const WeightFormat& format,
                          std::optional<std::size_t> packed_bits,
                          const std::shared_ptr<const GroupIndex>& index) {
  std::optional<Tensor> zeros;
  if (format.has_zero_points || tensors.has("_zero_point")) zeros = tensors.get("_zero_point");
  if (zeros && packed_bits && zeros->type == ElementType::i32) {
    Shape shape = weight.shape;
    shape[shape.size() - 2] = divide_up(shape[shape.size() - 2], format.block.rows);
    shape.back() = divide_up(shape.back(), format.block.columns);
    return adjust(weight, subtract, as_codes(*zeros, with_bits(ElementType::down1, *packed_bits), shape),
                  format.block, index);
  }
  if (packed_bits) adjust(weight, subtract, static_cast<float>(1 << (*packed_bits - 1)));
  if (zeros && zeros->type == ElementType::i8) zeros->type = ElementType::signed8;
  if (zeros) adjust(weight, subtract, *zeros, format.block, index);
}

// NVFP4's scales have a scale of their own. ModelOpt stores it, and compressed-tensors its inverse.
void scale_scales(Tensor& scales, const WeightTensors& tensors, bool must_have_one) {
  const bool divides = tensors.has("_global_scale") || (must_have_one && tensors.has("_packed"));
  if (!divides && !must_have_one && !tensors.has("_scale_2")) return;
  if (!is_quantized(scales.type) || (divides && tensors.has("_scale_2")))
    fail("{}: is not the scales of NVFP4; {}", scales.place, kFetchAgain);
  scales = as_codes(scales, scales.type, scales.shape);
  adjust(scales, divides ? divide : multiply, tensors.get(divides ? "_global_scale" : "_scale_2"), {});
}

Tensor join_scaled(const WeightTensors& tensors, const Quantization& quantization) {
  const Tensor stored = tensors.get(tensors.has("_packed") ? "_packed" : "");
  if ((tensors.has("") && tensors.has("_packed")) || (tensors.has("_scale") && tensors.has("_scale_inv")))
    fail("{}: is stored in two ways; {}", stored.place, kFetchAgain);
  if (is_real(stored.type))
    fail("{}: has scales, but is not compressed; save the model with save_compressed=True", stored.place);
  std::optional<std::size_t> packed_bits;
  ElementType type = stored.type;
  if (type == ElementType::i32) {
    const Tensor shape = tensors.get("_shape");
    if (shape.type != ElementType::i64 && shape.type != ElementType::i32) fail_format(shape, quantization);
    packed_bits = bits_in(stored, shape.integer(shape.count() - 1), quantization);
    type = with_bits(ElementType::packed1, *packed_bits);
  } else if (type == ElementType::u8 || type == ElementType::i8) {
    type = type == ElementType::u8 ? ElementType::fp4 : ElementType::signed8;
  } else if (type != ElementType::f8_e4m3 && type != ElementType::f8_e5m2) {
    fail_format(stored, quantization);
  }
  Tensor weight = unpacked(stored, type);
  Tensor scales = tensors.get(tensors.has("_scale") ? "_scale" : "_scale_inv");
  const bool is_float = !packed_bits && type != ElementType::signed8;
  const WeightFormat format = format_of(weight, is_float ? type == ElementType::fp4 ? 4 : 8 : packed_bits,
                                        is_float, scales, quantization);
  const bool is_nvfp4 = type == ElementType::fp4 && format.block.columns == 16;
  scales = as_scales(scales, is_nvfp4 ? ElementType::f8_e4m3 : ElementType::f8_e8m0);
  scale_scales(scales, tensors, is_nvfp4);
  const auto index = format.has_group_index || tensors.has("_g_idx")
                         ? read_group_index(tensors.get("_g_idx"), weight, format.block, Axis::columns)
                         : nullptr;
  subtract_zero_points(weight, tensors, format, packed_bits, index);
  adjust(weight, multiply, scales, format.block, index);
  if (type == ElementType::fp4) name_type(weight, is_nvfp4 ? "NVFP4" : "MXFP4");
  return weight;
}

// [experts, rows, blocks, 16] bytes, and a byte for each block.
Tensor join_gpt_oss(const WeightTensors& tensors, const Quantization& quantization) {
  const Tensor blocks = tensors.get("_blocks");
  const Shape& shape = blocks.shape;
  if (blocks.type != ElementType::u8 || shape.size() != 4 || shape[3] != 16)
    fail_format(blocks, quantization);
  Tensor weight = as_codes(blocks, ElementType::fp4, {shape[0], shape[1], 32 * shape[2]});
  adjust(weight, multiply, as_scales(tensors.get("_scales")), {1, 32});
  name_type(weight, "MXFP4");
  return weight;
}

// GPTQ's first format takes 1 from each zero point. GPTQModel does so to whole words, so that a 0 borrows
// from its neighbour, and only a sum of whole words undoes that. Codes of 3 bits run on into the next word.
Tensor with_one_added(Tensor words, std::size_t bits) {
  std::array<std::uint32_t, 3> ones{};
  for (std::size_t bit = 0; bit < 96; bit += bits) ones[bit / 32] |= 1U << bit % 32;
  const auto sums = std::make_shared<std::vector<std::uint32_t>>(words.count());
  std::memcpy(sums->data(), words.data, 4 * sums->size());
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < sums->size(); ++i) {
    const std::uint64_t carry = bits == 3 && i % 3 != 0 ? sum >> 32 : 0;
    sum = carry + (*sums)[i] + ones[i % 3];
    (*sums)[i] = static_cast<std::uint32_t>(sum);
  }
  words.data = reinterpret_cast<const char*>(sums->data());
  words.owner = sums;
  words.file = nullptr;
  return words;
}

// Both have a row for each input, and zero points that are packed along the outputs.
Tensor join_gptq_or_awq(const WeightTensors& tensors, const Quantization& quantization) {
  const Tensor stored = tensors.get(".qweight");
  const Tensor scales = tensors.get(".scales");
  for (const Tensor* tensor : {&stored, &scales}) {
    if (tensor->shape.size() != 2 ||
        (tensor == &stored ? stored.type != ElementType::i32 : !is_real(scales.type)))
      fail_format(*tensor, quantization);
  }
  const Tensor packed_zeros = tensors.get(".qzeros");
  const std::size_t bits = bits_in(packed_zeros, scales.shape[1], quantization);
  const bool is_awq = quantization.packing == Packing::awq;
  Tensor weight = is_awq ? unpacked(stored, ElementType::awq4)
                         : as_codes(stored, with_bits(ElementType::down1, bits),
                                    {stored.shape[0] * 32 / bits, stored.shape[1]});
  const WeightFormat format = format_of(weight, bits, false, scales, quantization);
  const Tensor zeros =
      unpacked(quantization.zero_points_lack_one ? with_one_added(packed_zeros, bits) : packed_zeros,
               is_awq ? ElementType::awq4 : with_bits(ElementType::packed1, bits));
  const auto index = format.has_group_index || tensors.has(".g_idx")
                         ? read_group_index(tensors.get(".g_idx"), weight, format.block, Axis::rows)
                         : nullptr;
  adjust(weight, subtract, zeros, format.block, index);
  adjust(weight, multiply, scales, format.block, index);
  return transposed(weight);
}

constexpr std::string_view kNf4State = ".quant_state.bitsandbytes__nf4";
constexpr std::string_view kFp4State = ".quant_state.bitsandbytes__fp4";

// The state is a tensor of JSON. With double quantization the scales are codes too.
Tensor join_bitsandbytes_4(const WeightTensors& tensors, const Quantization& quantization) {
  const Tensor text = tensors.get(tensors.has(kNf4State) ? kNf4State : kFp4State);
  if (text.type != ElementType::u8 || text.count() > 4096) fail_format(text, quantization);
  Area matrix;
  std::size_t run = 0;
  std::size_t nested_run = 0;
  float offset = 0;
  with_place(text.place, [&] {
    const Json json = parse_json({text.data, text.count()});
    if (!json.is_object()) fail("is no JSON object; {}", kFetchAgain);
    const ConfigFile state(json);
    matrix = area_named(state, "shape");
    run = state.size("blocksize");
    if (!tensors.has(".nested_absmax") && !state.has("nested_offset")) return;
    state.require("nested_dtype", {"float32"});
    nested_run = state.size("nested_blocksize");
    offset = field(json, "nested_offset") == 0 ? 0 : static_cast<float>(state.positive("nested_offset"));
  });
  Tensor scales = tensors.get(".absmax");
  if (nested_run != 0 ? scales.type != ElementType::u8 : !is_real(scales.type))
    fail_format(scales, quantization);
  if (nested_run != 0) {
    scales = as_codes(scales, ElementType::packed8, {1, scales.count()});
    look_up_codes(scales, tensors.get(".nested_quant_map"));
    adjust_runs(scales, multiply, tensors.get(".nested_absmax"), nested_run);
    adjust(scales, add, offset);
  }
  Tensor weight = as_codes(tensors.get(""), ElementType::high_first4, {matrix.rows, matrix.columns});
  look_up_codes(weight, tensors.get(".quant_map"));
  adjust_runs(weight, multiply, scales, run);
  name_type(weight, tensors.has(kNf4State) ? "NF4" : "FP4");
  return weight;
}

// Each output has its greatest magnitude. Formats other than 0 are tiled for a GPU.
Tensor join_bitsandbytes_8(const WeightTensors& tensors, const Quantization& quantization) {
  if (tensors.has(".weight_format")) {
    const Tensor format = tensors.get(".weight_format");
    if (format.real(0) != 0) fail("{}: is not row by row; load the model and save it again", format.place);
  }
  const Tensor stored = tensors.get(".weight");
  if (stored.type != ElementType::i8) fail_format(stored, quantization);
  Tensor weight = unpacked(stored, ElementType::signed8);
  adjust(weight, multiply, tensors.get(".SCB"), {1, Area::kWhole});
  adjust(weight, multiply, 1.0F / 127);
  return weight;
}

Tensor join_mlx(const WeightTensors& tensors, const Quantization& quantization) {
  const auto own = quantization.by_module.find(tensors.stem);
  const WeightFormat& format =
      own != quantization.by_module.end() ? own->second : quantization.formats.front();
  const Tensor stored = tensors.get(".weight");
  const Tensor scales = tensors.get(".scales");
  if (stored.type != ElementType::u32) fail_format(stored, quantization);
  if (format.is_float ? scales.type != ElementType::u8 || tensors.has(".biases") : !is_real(scales.type))
    fail_format(scales, quantization);
  const bool is_nvfp4 = format.is_float && format.block.columns == 16;
  Tensor weight = unpacked(stored, !format.is_float   ? with_bits(ElementType::packed1, format.bits)
                                   : format.bits == 4 ? ElementType::fp4
                                                      : ElementType::f8_e4m3);
  adjust(weight, multiply, as_scales(scales, is_nvfp4 ? ElementType::f8_e4m3 : ElementType::f8_e8m0),
         format.block);
  if (!format.is_float) adjust(weight, add, tensors.get(".biases"), format.block);
  if (weight.type == ElementType::fp4) name_type(weight, is_nvfp4 ? "NVFP4" : "MXFP4");
  return weight;
}

}  // namespace

const std::vector<Layout>& weight_layouts() {
  static const std::vector<Layout> kLayouts = {
      {Packing::scaled,
       {"_scale", "_scale_inv"},
       {"", "_packed"},
       {"_g_idx", "_global_scale", "_scale_2", "_shape", "_zero_point"},
       "",
       join_scaled},
      {Packing::gpt_oss, {"_scales"}, {"_blocks"}, {}, "", join_gpt_oss},
      {Packing::gptq,
       {".qweight"},
       {".qweight"},
       {".g_idx", ".qzeros", ".scales"},
       ".weight",
       join_gptq_or_awq},
      {Packing::awq, {".qweight"}, {".qweight"}, {".qzeros", ".scales"}, ".weight", join_gptq_or_awq},
      {Packing::bitsandbytes,
       {kNf4State, kFp4State},
       {""},
       {".absmax", ".nested_absmax", ".nested_quant_map", ".quant_map"},
       "",
       join_bitsandbytes_4},
      {Packing::bitsandbytes, {".SCB"}, {".weight"}, {".weight_format"}, ".weight", join_bitsandbytes_8},
      {Packing::mlx, {".scales"}, {".weight"}, {".biases"}, ".weight", join_mlx}};
  return kLayouts;
}

}  // namespace tessera

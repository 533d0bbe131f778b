// A config.json, and then for each tensor a field with its name, type and shape, and one with bytes that are
// repeated to fill it. In a real file, nearly every change of a shape would end at the header's offsets.
#include <memory>
#include <sstream>
#include <vector>

#include "fuzz/fuzz.h"
#include "model/quantization/quantization.h"
#include "tensor/weight_matrix.h"

namespace tessera::fuzz {
namespace {

constexpr std::uint64_t kMaxCount = 1 << 14;

Tensor filled_tensor(std::istream& words, std::string_view content) {
  Tensor tensor;
  std::string type;
  words >> tensor.place >> type;
  using enum ElementType;
  for (const ElementType known :
       {f16, bf16, f64, i8, i32, i64, u8, u32, boolean, f8_e4m3, f8_e5m2, f8_e8m0}) {
    if (type == name_of(known)) tensor.type = known;
  }
  for (std::uint64_t size = 0; words >> size;) tensor.shape.push_back(size);
  if (tensor.place.empty() || !has_possible_size(tensor.shape, 8) || tensor.count() > kMaxCount)
    fail("too large");
  const auto bytes = std::make_shared<std::vector<char>>(bytes_of(tensor.type, tensor.count()));
  for (std::size_t i = 0; i < bytes->size() && !content.empty(); ++i)
    (*bytes)[i] = content[i % content.size()];
  tensor.data = bytes->data();
  tensor.owner = bytes;
  return tensor;
}

void read_whole(const WeightMatrix& weight) {
  const MatrixView view = weight.view().column_stride == 1 ? weight.view() : weight.view().transposed();
  std::vector<float> fast(view.rows * view.columns);
  std::vector<float> plain(fast.size());
  dequantize(view, fast.data(), view.columns, cpu_level());
  for (std::size_t row = 0; row < view.rows; ++row)
    dequantize(view.row_range(row, 1), &plain[row * view.columns], 0, CpuLevel::portable);
  expect(std::ranges::equal(fast, plain, [](float a, float b) { return a == b || (a != a && b != b); }),
         "tiles and CPU levels change no value");
  for (const Extent& extent : weight.extents())
    expect(std::string(extent.bytes).size() <= 8 * kMaxCount, "an extent lies within its tensor");
}

}  // namespace

void quantized(Input input) {
  const Json config = parse_json(input.field());
  if (!config.is_object()) return;
  Quantization quantization = read_quantization(ConfigFile(config));
  ArrayIndex tensors;
  while (!input.rest().empty()) {
    std::istringstream words{std::string(input.field())};
    const Tensor tensor = filled_tensor(words, input.field());
    tensors[tensor.place] = [tensor] { return Tensor(tensor); };
  }
  join_quantized(tensors, quantization);
  for (const auto& entry : tensors) {
    Tensor tensor;
    if (accepts([&] { tensor = entry.second(); }) && tensor.scaling) read_whole(WeightMatrix(tensor));
  }
}

}  // namespace tessera::fuzz

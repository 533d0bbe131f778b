#include "tensor/scaling.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"

namespace tessera {
namespace {

Area matrix_of(const Tensor& codes) { return {codes.shape[codes.shape.size() - 2], codes.shape.back()}; }

// Of the tensor that has a number for each block.
Shape shape_of_blocks(const Tensor& codes, Area block) {
  block = block_within(codes, block);
  Shape shape = codes.shape;
  shape[shape.size() - 2] = divide_up(shape[shape.size() - 2], block.rows);
  shape.back() = divide_up(shape.back(), block.columns);
  return shape;
}

[[noreturn]] void fail_shape(const Tensor& tensor, const Shape& shape) {
  fail("{}: has shape {} where its weights imply {}; {}", tensor.place, format_shape(tensor.shape),
       format_shape(shape), kFetchAgain);
}

// Tensors may share a Scaling, so it is never changed in place.
Scaling& own_scaling(Tensor& codes) {
  const auto own =
      std::make_shared<Scaling>(codes.scaling ? *codes.scaling : Scaling{std::string(name_of(codes.type))});
  codes.scaling = own;
  return *own;
}

void append(Tensor& codes, Adjustment adjustment) {
  const Tensor& operand = adjustment.operand;
  if (stored_type(operand.type).widen == nullptr)
    fail("{}: cannot hold {}; {}", operand.place, name_of(operand.type), kFetchAgain);
  if (operand.fortran_order || operand.big_endian)
    fail("{}: is not safetensors; {}", operand.place, kFetchAgain);
  own_scaling(codes).adjustments.push_back(std::move(adjustment));
}

}  // namespace

Adjustment::Band Adjustment::band_at(std::size_t row) const {
  if (const std::int32_t* groups = groups_of(Axis::rows))
    return {static_cast<std::size_t>(groups[row]), row + 1};
  if (block.rows == 1) return {row, row + 1};
  const std::size_t in_stack = row / matrix.rows;
  const std::size_t band = row % matrix.rows / block.rows;
  return {in_stack * divide_up(matrix.rows, block.rows) + band,
          in_stack * matrix.rows + std::min(matrix.rows, (band + 1) * block.rows)};
}

std::pair<std::size_t, std::size_t> Adjustment::operand_rows(std::size_t first, std::size_t count) const {
  if (groups_of(Axis::rows) != nullptr) return {0, divide_up(matrix.rows, block.rows)};
  return {band_at(first).operand_row, band_at(first + count - 1).operand_row + 1};
}

Tensor as_codes(Tensor stored, ElementType type, Shape shape) {
  const auto fits = [&] {
    if (shape.size() < 2 || !has_possible_size(shape, 8) || count_of(shape) == 0) return false;
    const std::size_t bytes = bytes_of(stored.type, stored.count());
    const BlockSize block = block_of(type);
    if (type < ElementType::down1)
      return shape.back() % block.values == 0 && bytes_of(type, count_of(shape)) == bytes;
    // Only a lone matrix may leave a part of its last words empty.
    if (shape.size() > 2 && shape[shape.size() - 2] * block.bytes % 32 != 0) return false;
    return divide_up(count_of(shape) / shape.back() * block.bytes, 32) * shape.back() * 4 == bytes;
  };
  if (!fits()) {
    fail("{}: {} {} cannot hold {} {}; {}", stored.place, name_of(stored.type), format_shape(stored.shape),
         name_of(type), format_shape(shape), kFetchAgain);
  }
  stored.type = type;
  stored.shape = std::move(shape);
  return stored;
}

Area block_within(const Tensor& codes, Area block) {
  const Area matrix = matrix_of(codes);
  return {std::min(block.rows, matrix.rows), std::min(block.columns, matrix.columns)};
}

bool has_one_for_each(const Tensor& operand, const Tensor& codes, Area block) {
  Shape expected = shape_of_blocks(codes, block);
  Shape found = operand.shape;
  if (found.size() != expected.size()) {
    std::erase(expected, 1);
    std::erase(found, 1);
  }
  return found == expected;
}

std::shared_ptr<const GroupIndex> read_group_index(Tensor stored, const Tensor& codes, Area block,
                                                   Axis axis) {
  const Area matrix = matrix_of(codes);
  block = block_within(codes, block);
  const std::size_t count = axis == Axis::rows ? matrix.rows : matrix.columns;
  const std::size_t size = axis == Axis::rows ? block.rows : block.columns;
  if (codes.shape.size() != 2 || (stored.type != ElementType::i32 && stored.type != ElementType::i64))
    fail("{}: is not the i32 group index of one matrix; {}", stored.place, kFetchAgain);
  if (stored.shape != Shape{count}) fail_shape(stored, {count});
  const auto limit = static_cast<std::int64_t>(divide_up(count, size));
  std::vector<std::int32_t> groups(count);
  bool is_in_order = true;
  for (std::size_t i = 0; i < count; ++i) {
    const std::int64_t group = stored.integer(i);
    if (group < 0 || group >= limit || group > INT32_MAX)
      fail("{}: names the group {}, and there are {}; {}", stored.place, group, limit, kFetchAgain);
    groups[i] = static_cast<std::int32_t>(group);
    is_in_order = is_in_order && static_cast<std::size_t>(group) == i / size;
  }
  if (is_in_order) return nullptr;
  return std::make_shared<const GroupIndex>(GroupIndex{axis, std::move(stored), std::move(groups)});
}

void adjust(Tensor& codes, Operation operation, Tensor operand, Area block,
            std::shared_ptr<const GroupIndex> index) {
  const Shape shape = shape_of_blocks(codes, block);
  if (!has_one_for_each(operand, codes, block)) fail_shape(operand, shape);
  operand.shape = shape;
  append(codes,
         {operation, std::move(operand), matrix_of(codes), block_within(codes, block), std::move(index)});
}

void adjust(Tensor& codes, Operation operation, float constant) {
  const auto value = std::make_shared<const float>(constant);
  append(codes, {operation, {.data = reinterpret_cast<const char*>(value.get()), .owner = value}});
}

void adjust_runs(Tensor& codes, Operation operation, Tensor operand, std::size_t run) {
  const std::size_t runs = divide_up(codes.count(), run);
  if (operand.count() != runs) fail_shape(operand, {runs});
  // Where runs end with the rows, many rows can be adjusted at once.
  const std::size_t columns = codes.shape.back() % run == 0 ? codes.shape.back() : codes.count();
  const std::size_t rows = codes.count() / columns;
  operand.shape = {rows, runs / rows};
  append(codes, {operation, std::move(operand), {rows, columns}, {1, run}});
}

void look_up_codes(Tensor& codes, Tensor levels) {
  const Shape shape = {std::uint64_t{1} << bytes_of(codes.type, 8)};
  if (levels.shape != shape) fail_shape(levels, shape);
  append(codes, {Operation::look_up, std::move(levels)});
}

void name_type(Tensor& codes, std::string name) { own_scaling(codes).name = std::move(name); }

Tensor transposed(Tensor matrix) {
  std::ranges::reverse(matrix.shape);
  matrix.fortran_order = !matrix.fortran_order;
  return matrix;
}

}  // namespace tessera

// Weights whose scales are tensors of their own. Every scheme is a type of codes and then a few adjustments,
// such as "subtract the zero points, and multiply by the scales". An operand may be scaled in its turn.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensor/tensor.h"

namespace tessera {

// look_up takes each code as a place in the operand.
enum class Operation : std::uint8_t { add, subtract, multiply, divide, look_up };

enum class Axis : std::uint8_t { rows, columns };

struct Area {
  static constexpr std::size_t kWhole = SIZE_MAX;
  std::size_t rows = kWhole;
  std::size_t columns = kWhole;

  bool operator==(const Area&) const = default;
};

// Activation order: the block of each row or column, where blocks are not runs of neighbours.
struct GroupIndex {
  Axis axis;
  Tensor stored;
  std::vector<std::int32_t> groups;
};

// Combines each block of a matrix with one number of the operand.
struct Adjustment {
  Operation operation;
  Tensor operand;  // a constant has no place
  Area matrix;     // one of the stack, as it is stored
  Area block;
  std::shared_ptr<const GroupIndex> index;

  // The rows before `end` share a row of the operand.
  struct Band {
    std::size_t operand_row;
    std::size_t end;
  };
  Band band_at(std::size_t row) const;

  // The operand's rows that these rows need: the first, and one past the last.
  std::pair<std::size_t, std::size_t> operand_rows(std::size_t first, std::size_t count) const;

  const std::int32_t* groups_of(Axis axis) const {
    return index && index->axis == axis ? index->groups.data() : nullptr;
  }
};

struct Scaling {
  std::string name;  // of the type that it makes of its codes, such as NF4
  std::vector<Adjustment> adjustments;
};

// The functions below check all that dequantize() relies on, and their errors name the tensor at fault.

// The same bytes as codes of a quantized type, in a matrix or a stack of matrices.
Tensor as_codes(Tensor stored, ElementType type, Shape shape);

// A block as it is in these codes, which may be smaller.
Area block_within(const Tensor& codes, Area block);

// Whether the operand has a number for each such block. Axes of one element may be left out or added.
bool has_one_for_each(const Tensor& operand, const Tensor& codes, Area block);

// Null if the index says no more than the block does.
std::shared_ptr<const GroupIndex> read_group_index(Tensor stored, const Tensor& codes, Area block, Axis axis);

void adjust(Tensor& codes, Operation operation, Tensor operand, Area block,
            std::shared_ptr<const GroupIndex> index = nullptr);
void adjust(Tensor& codes, Operation operation, float constant);

// With a number for each `run` values, whatever rows they are in.
void adjust_runs(Tensor& codes, Operation operation, Tensor operand, std::size_t run);

// This must come first, and the codes must be unsigned.
void look_up_codes(Tensor& codes, Tensor levels);

void name_type(Tensor& codes, std::string name);

// Of a matrix. Nothing moves.
Tensor transposed(Tensor matrix);

}  // namespace tessera

// A matmul back end is one way to do a GEMM: it owns the layout of both packed operands, its tile sizes and
// its kernel. The loops around them are in matmul.cpp, and are the same for all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "base/cpu.h"
#include "linalg/precision.h"
#include "tensor/matrix_view.h"

namespace tessera {

// Every back end's panel width divides this.
constexpr std::size_t kMaxPanelWidth = 128;

// One call of a kernel: a packed block of the left operand, in L2, times a block of one panel, in L1.
struct Strip {
  // Memory that the next strip will need, in pieces that lie `stride` bytes apart.
  struct Upcoming {
    const char* data = nullptr;
    std::size_t piece_bytes = 0;
    std::size_t pieces = 0;
    std::size_t stride = 0;
  };

  char* left;  // [rows, depth]
  const char* panel;
  Upcoming upcoming;
  float* out;  // [rows, columns]
  std::size_t out_stride;
  std::size_t rows;
  std::size_t columns;
  std::size_t depth;  // at least 1
  bool accumulate;
};

// Back ends have no state that changes, last as long as the program, and may be shared by threads.
class MatmulBackend {
 public:
  // Where choose_backend() may give it. That follows from the CPU's model and never from a timing, so that
  // results repeat.
  enum class Use : std::uint8_t { anywhere, with_spare_adders, in_tests };

  struct Traits {
    std::string_view name;
    Precision precision;  // what becomes of the operands; results are always f32
    CpuLevel level;       // the CPU needs this level and this extension
    CpuExtension extension = CpuExtension::none;
    Use use = Use::anywhere;
    std::size_t panel_width;  // the right operand is packed as panels of this many columns
    std::size_t depth_block;  // sums are formed over this many terms, and then added up
    std::size_t row_tile;     // rows are padded to a multiple of this, so callers should divide them by it
    std::size_t row_block;    // the left operand is packed this many rows at a time, which are whole tiles
  };

  explicit MatmulBackend(const Traits& traits) : traits_(traits) {}
  virtual ~MatmulBackend() = default;

  const Traits& traits() const { return traits_; }

  virtual bool runs_at(CpuLevel level) const {
    return traits_.level <= level && has_extension(traits_.extension, level);
  }

  // How many columns are best for a right operand that many calls will use in turn.
  virtual std::size_t column_block(std::size_t /*depth*/) const { return 1024; }

  // In place of row_block, where the right operand is packed again for each block of rows. That costs more
  // than reading the left operand from L3.
  virtual std::size_t long_row_block() const { return 768; }

  // For bf16 and i16.
  virtual Rounding rounding() const {
    return traits_.precision == Precision::bf16 ? Rounding{1, 2.4e-3F} : Rounding{kI16Block, 1e-5F};
  }

  // The size of `depth` rows of a panel, up to a depth block. It is a multiple of 64.
  virtual std::size_t panel_bytes(std::size_t depth) const = 0;

  // Both take a block within the sizes of traits(), in any type and order.
  virtual void pack_right(const MatrixView& block, char* panel) const = 0;
  virtual void pack_left(const MatrixView& block, Buffer<char>& packed) const = 0;

  virtual void multiply(const Strip& strip) const = 0;

 private:
  Traits traits_;
};

// All back ends, whether or not this CPU can run them. Within a precision, the fastest comes first.
std::span<const MatmulBackend* const> matmul_backends();

// Fails if there is none.
const MatmulBackend& backend_named(std::string_view name);

// The fastest back end of a precision. Precision::automatic gives f32, since no bound holds for the errors
// of anything coarser as they grow through a model's layers, but it may sum in another way than
// Precision::f32 does on every CPU.
//
// For tests, TESSERA_MATMUL may name back ends, with commas between them. Each is then given for its
// precision.
const MatmulBackend& choose_backend(Precision precision, CpuLevel level = cpu_level());

}  // namespace tessera

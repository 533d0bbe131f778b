// A batch on its way through a model, between two layers. All of its rows go through a layer together, so
// each weight is read once. It may wait, and any model of the same shape may take it on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "model/batch.h"
#include "model/rows.h"

namespace tessera {

class Pass {
 public:
  // The batch must outlive it.
  Pass(const Batch& batch, std::size_t width) : Pass(batch, batch.rows(), width) {}

  // A copy, which goes on by itself.
  Pass fork() const;

  const Batch& batch() const { return *batch_; }
  std::size_t next_layer() const { return next_layer_; }
  void finish_layer() { ++next_layer_; }

  // The residual stream: a row for each row of the batch, or after keep_outputs() for each of its outputs.
  Rows x() const { return x_; }
  std::size_t batch_row(std::size_t row) const { return outputs_only_ ? batch_->outputs()[row] : row; }
  void keep_outputs();

 private:
  Pass(const Batch& batch, std::size_t rows, std::size_t width)
      : batch_(&batch), x_(buffer_.reset(rows, width)) {}

  const Batch* batch_;
  RowBuffer buffer_;
  Rows x_;
  std::size_t next_layer_ = 0;
  bool outputs_only_ = false;
};

}  // namespace tessera

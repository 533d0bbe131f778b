// A batch on its way through a model, between two layers. All of its rows go through a layer together, so
// each weight is read once. It may wait, and any model of the same shape may take it on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "model/batch.h"
#include "model/rows.h"

namespace tessera {

// Each head of keys and values is packed by itself, once for all the heads of queries that share it.
struct KeysValues {
  std::size_t heads = 0;
  Rows all_keys;  // the first head's for every row of the batch, then the second head's, and so on
  Rows all_values;
  std::shared_ptr<const void> owner;  // if they outlast their layer

  Rows keys(std::size_t head) const { return all_keys.range(head * rows(), rows()); }
  Rows values(std::size_t head) const { return all_values.range(head * rows(), rows()); }
  std::size_t rows() const { return all_keys.count / heads; }
};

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

  // Those of a layer whose keys and values later layers use too.
  KeysValues& shared_by(std::size_t layer) { return shared_[layer]; }

 private:
  Pass(const Batch& batch, std::size_t rows, std::size_t width)
      : batch_(&batch), x_(buffer_.reset(rows, width)) {}

  const Batch* batch_;
  RowBuffer buffer_;
  Rows x_;
  std::size_t next_layer_ = 0;
  bool outputs_only_ = false;
  std::map<std::size_t, KeysValues> shared_;
};

}  // namespace tessera

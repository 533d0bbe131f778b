#include "model/pass.h"

#include <utility>

namespace tessera {

Pass Pass::fork() const {
  Pass other(*batch_, x_.count, x_.width);
  copy_rows(x_, other.x_);
  other.next_layer_ = next_layer_;
  other.outputs_only_ = outputs_only_;
  other.shared_ = shared_;
  return other;
}

void Pass::keep_outputs() {
  RowBuffer kept;
  x_ = gather_rows(x_, batch_->outputs(), kept);
  buffer_ = std::move(kept);
  outputs_only_ = true;
}

}  // namespace tessera

#include "model/residual.h"

namespace tessera {

Rows Residual::read(Rows x, Scratch& scratch) const {
  if (!norm_) return x;
  const Rows normed = scratch.normed.reset(x.count, x.width);
  norm_->apply(x, normed);
  return normed;
}

void Residual::add(Rows branch, Rows x) const {
  if (out_norm_) out_norm_->apply(branch);
  if (scale_ != 1) scale_rows(branch, scale_);
  add_rows(branch, x);
}

void Residual::add(const Linear& last, Rows in, Rows x, Scratch& scratch) const {
  if (!out_norm_ && scale_ == 1) return last.apply(in, x, scratch, /*accumulate=*/true);
  add(last.apply(in, scratch.branch, scratch), x);
}

}  // namespace tessera

#include "model/residual.h"

#include <cstdint>
#include <vector>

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

void Step::project_queries(const Linear& linear, const Block& block, Rows in, Rows out) const {
  std::vector<std::uint32_t> wanted;
  for (std::uint32_t i = 0; i < block.count; ++i) {
    if (!is_last || pass.batch().is_output(block.first + i)) wanted.push_back(i);
  }
  if (wanted.size() == block.count) return linear.apply(in, out, block.scratch);
  linear.apply(gather_rows(in, wanted, block.scratch.gathered), out.range(0, wanted.size()), block.scratch);
  // The results move down to their places, the last one first.
  for (std::size_t row = out.count; row-- != 0;) {
    if (wanted.empty() || wanted.back() != row) {
      clear_rows(out.range(row, 1));
      continue;
    }
    wanted.pop_back();
    if (wanted.size() != row) copy_rows(out.range(wanted.size(), 1), out.range(row, 1));
  }
}

}  // namespace tessera

// A branch of the residual stream, x += scale * out_norm(f(norm(x))), where f is a mixer or a feed-forward.
#pragma once

#include <optional>
#include <string>

#include "model/modules.h"
#include "model/pass.h"

namespace tessera {

// A norm without a name is left out.
struct ResidualSpec {
  std::string norm;
  std::string out_norm;
  float scale = 1;
};

class Residual {
 public:
  Residual(const ResidualSpec& spec, const Modules& modules)
      : norm_(modules.norm_if_named(spec.norm, modules.width)),
        out_norm_(modules.norm_if_named(spec.out_norm, modules.width)),
        scale_(spec.scale) {}

  // What f takes: scratch.normed, or `x` itself.
  Rows read(Rows x, Scratch& scratch) const;

  // Adds what f gave, and may change it.
  void add(Rows branch, Rows x) const;

  // The same where f ends in `last`, which can often add to `x` as it goes.
  void add(const Linear& last, Rows in, Rows x, Scratch& scratch) const;

 private:
  std::optional<Norm> norm_;
  std::optional<Norm> out_norm_;
  float scale_;
};

// What a mixer or a feed-forward is given.
struct Step {
  Pass& pass;
  Workspace& workspace;
  const Residual& residual;
  bool is_last;  // in the last layer, only the batch's outputs matter

  Rows input(const Block& block) const { return residual.read(block.of(pass.x()), block.scratch); }
  Rows allocate(std::size_t width) const { return workspace.allocate(pass.x().count, width); }
  void for_each_block(const std::function<void(const Block&)>& work) const {
    workspace.for_each_block(pass.x().count, work);
  }

  // For a mixer: applies a linear that only a row's own result depends on. Rows that do not matter get zeros.
  void project_queries(const Linear& linear, const Block& block, Rows in, Rows out) const;
};

}  // namespace tessera

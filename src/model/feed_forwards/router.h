// Chooses each token's experts, and weights them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "model/feed_forwards/feed_forward.h"

namespace tessera {

struct Route {
  std::uint32_t row;
  std::uint32_t expert;
  float weight;
};

class ExpertRouter {
 public:
  ExpertRouter(const ExpertsSpec& spec, const Modules& layer);

  // Fills the block's part of `routes`, which has as many for each row as experts are active.
  void route(const Block& block, Rows in, std::span<Route> routes) const;

 private:
  void score(std::span<float> logits) const;
  void leave_out_groups(std::span<float> ranks) const;

  RouterSpec spec_;
  std::size_t active_;
  const Linear& logits_;
  std::optional<Norm> norm_;
  Buffer<float> correction_;
  Buffer<float> expert_scales_;
};

}  // namespace tessera

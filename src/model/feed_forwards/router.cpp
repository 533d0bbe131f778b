#include "model/feed_forwards/router.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace tessera {
namespace {

constexpr float kLeftOut = -std::numeric_limits<float>::infinity();

// The index of the first of the greatest, which is then left out. NaN does no harm here, unlike in a sort.
std::size_t take_best(std::span<float> ranks) {
  const auto best = std::ranges::max_element(ranks);
  *best = kLeftOut;
  return static_cast<std::size_t>(best - ranks.begin());
}

}  // namespace

ExpertRouter::ExpertRouter(const ExpertsSpec& spec, const Modules& layer)
    : spec_(spec.router),
      active_(spec.active),
      logits_(layer.linear(
          spec_.module,
          {.inputs = layer.width, .outputs = spec.count, .has_bias = spec_.bias, .in_f32 = true})) {
  if (!spec_.correction.empty()) correction_ = layer.values(spec_.correction, {spec.count});
  if (!spec_.expert_scales.empty()) expert_scales_ = layer.values(spec_.expert_scales, {spec.count});
  if (spec_.input_gain.empty()) return;
  norm_ = layer.plain_norm(layer.width);
  norm_->gain = layer.values(spec_.input_gain, {layer.width});
  norm_->scale(1 / std::sqrt(static_cast<float>(layer.width)));
}

void ExpertRouter::score(std::span<float> logits) const {
  if (spec_.sigmoid) {
    for (float& logit : logits) logit = 1 / (1 + std::exp(-logit));
    return;
  }
  const float most = std::ranges::max(logits);
  float total = 0;
  for (float& logit : logits) total += logit = std::exp(logit - most);
  for (float& logit : logits) logit /= total;
}

void ExpertRouter::leave_out_groups(std::span<float> ranks) const {
  const std::size_t size = ranks.size() / spec_.groups;
  std::vector<float> group_ranks;
  for (std::size_t first = 0; first < ranks.size(); first += size) {
    const std::span own = ranks.subspan(first, size);
    std::vector<float> rest(own.begin(), own.end());
    const float best = own[take_best(rest)];
    group_ranks.push_back(best + own[take_best(rest)]);
  }
  std::vector<bool> chosen(spec_.groups);
  for (std::size_t i = 0; i < spec_.active_groups; ++i) chosen[take_best(group_ranks)] = true;
  for (std::size_t expert = 0; expert < ranks.size(); ++expert) {
    if (!chosen[expert / size]) ranks[expert] = kLeftOut;
  }
}

void ExpertRouter::route(const Block& block, Rows in, std::span<Route> routes) const {
  if (norm_) {
    const Rows normed = block.scratch.branch.reset(in.count, in.width);
    norm_->apply(in, normed);
    in = normed;
  }
  const Rows scores = logits_.apply(in, block.scratch.wide, block.scratch);
  std::vector<float> ranks(scores.width);
  for (std::size_t i = 0; i < block.count; ++i) {
    score(scores.row(i));
    std::ranges::copy(scores.row(i), ranks.begin());
    if (!correction_.empty()) add_to(ranks, correction_.data(), cpu_level());
    if (spec_.active_groups < spec_.groups) leave_out_groups(ranks);

    const std::span own = routes.subspan((block.first + i) * active_, active_);
    float total = 1e-20F;
    for (Route& route : own) {
      const std::size_t expert = take_best(ranks);
      route = {static_cast<std::uint32_t>(block.first + i), static_cast<std::uint32_t>(expert),
               scores[i][expert]};
      total += route.weight;
    }
    for (Route& route : own) {
      route.weight *= spec_.normalize ? spec_.scale / total : spec_.scale;
      if (!expert_scales_.empty()) route.weight *= expert_scales_[route.expert];
    }
  }
}

}  // namespace tessera

#include "score/clustered_mean.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tessera {

void ClusteredMean::Grouping::end_group() {
  if (open_size == 0) return;
  const auto size = static_cast<double>(std::exchange(open_size, 0));
  const double gap = std::exchange(open_sum, 0) / size - weighted_mean;
  const double share = size * size / (weight + size * size);
  squared_deviations += gap * gap * share * weight;
  weighted_mean += gap * share;
  weight += size * size;
  ++groups;
}

// The cluster-robust estimate.
double ClusteredMean::Grouping::variance_of_sum(double mean) const {
  const double gap = weighted_mean - mean;
  const auto count = static_cast<double>(groups);
  return (squared_deviations + weight * gap * gap) * count / (count - 1);
}

void ClusteredMean::add(double value) {
  ++tokens_;
  sum_ += value;
  for (Grouping& grouping : groupings_) {
    grouping.open_sum += value;
    if (++grouping.open_size == grouping.max_size) grouping.end_group();
  }
}

void ClusteredMean::end_cluster() {
  for (Grouping& grouping : groupings_) grouping.end_group();
}

double ClusteredMean::cluster_robust_error() const {
  const Grouping& clusters = groupings_.front();
  if (clusters.groups < 2 || !std::isfinite(sum_)) return NAN;
  return std::sqrt(clusters.variance_of_sum(mean())) / static_cast<double>(tokens_);
}

// A few clusters often agree by chance, and one that holds most of the tokens agrees with the mean. The finer
// groupings, which have more groups but see less of the dependence, then give a floor.
double ClusteredMean::standard_error() const {
  constexpr double kEnoughClusters = 30;
  const auto tokens = static_cast<double>(tokens_);
  double error = cluster_robust_error();
  if (std::isnan(error) || tokens * tokens / groupings_.front().weight >= kEnoughClusters) return error;
  for (const Grouping& finer : groupings_)
    error = std::max(error, std::sqrt(finer.variance_of_sum(mean())) / tokens);
  return error;
}

}  // namespace tessera

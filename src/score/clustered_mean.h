// The mean of a value for each token, and its standard error. The tokens of one window, record or sequence
// are not independent, and make a cluster.
#pragma once

#include <array>
#include <cstdint>

namespace tessera {

class ClusteredMean {
 public:
  void add(double value);
  void end_cluster();

  // NaN without a token, and without two clusters.
  double mean() const { return sum_ / static_cast<double>(tokens_); }
  double standard_error() const;

  // The same, without its floor for few clusters.
  double cluster_robust_error() const;

 private:
  // One way to group the tokens: Welford's sums over the groups' means, each weighted by its size squared.
  struct Grouping {
    void end_group();
    double variance_of_sum(double mean) const;

    std::uint64_t max_size;
    std::uint64_t open_size = 0;
    double open_sum = 0;
    std::uint64_t groups = 0;
    double weight = 0;
    double weighted_mean = 0;
    double squared_deviations = 0;
  };

  std::uint64_t tokens_ = 0;
  double sum_ = 0;
  std::array<Grouping, 3> groupings_{{{UINT64_MAX}, {32}, {1}}};  // clusters, runs within them, and tokens
};

}  // namespace tessera

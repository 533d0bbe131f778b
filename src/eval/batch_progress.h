// Moves a job's progress within a batch too, which can take many minutes. A request counts for its weight in
// the end, and part of that is shown early, as the batch goes through the layers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "base/progress.h"
#include "model/model.h"

namespace tessera::eval {

class BatchProgress final : public Progress {
 public:
  explicit BatchProgress(Progress& job) : job_(job) {}

  void add_request(std::uint64_t weight) { added_ += weight; }
  void finish_request(std::uint64_t weight) { show(finished_ += weight); }

  // For the `index`th of the `passes` that a batch takes.
  PassProgress of_pass(const Batch& batch, std::size_t index, std::size_t passes) {
    const auto whole = static_cast<double>(std::min<std::uint64_t>(batch.rows(), added_ - finished_));
    return [this, whole, index, passes](double share) {
      const double done = (static_cast<double>(index) + share) / static_cast<double>(passes);
      show(finished_ + static_cast<std::uint64_t>(whole * done));
    };
  }

  // The scorer's tokens add nothing, but let the job be stopped.
  void advance(std::uint64_t /*amount*/) override { job_.advance(0); }

 private:
  void show(std::uint64_t done) {
    const std::uint64_t before = std::exchange(shown_, std::max(shown_, done));
    job_.advance(shown_ - before);
  }

  Progress& job_;
  std::uint64_t added_ = 0;
  std::uint64_t finished_ = 0;
  std::uint64_t shown_ = 0;
};

}  // namespace tessera::eval

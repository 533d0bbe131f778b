// Measures this machine's limits, and the logits kernel without a process around it.
//
//   scoring_probe fma THREADS GFLOP                the seconds for that much arithmetic on registers
//   scoring_probe exp THREADS COUNT                the seconds for that many exponentials of numbers in L1
//   scoring_probe read THREADS FILE                maps the file and reads it; the caller times the process
//   scoring_probe kernel THREADS LOGITS TARGETS    the mean loss, then the median seconds of a call
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <numeric>
#include <string>
#include <vector>

#include "base/arithmetic.h"
#include "base/input_file.h"
#include "base/simd.h"
#include "score/scorer.h"
#include "score/totals.h"
#include "tensor/array_file.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "scoring_probe.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "linalg/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {

template <std::size_t Count>
HWY_INLINE float total(const Floats (&sums)[Count]) {
  Floats all = splat(0);
#pragma GCC unroll 12
  for (const Floats sum : sums) all = hn::Add(all, sum);
  return hn::GetLane(hn::SumOfLanes(FloatTag(), all));
}

float multiply_and_add(std::size_t operations, float factor) {
  constexpr std::size_t kChains = 12;
  Floats sums[kChains];
#pragma GCC unroll 12
  for (std::size_t c = 0; c < kChains; ++c) sums[c] = splat(static_cast<float>(c));
  for (std::size_t done = 0; done < operations; done += 2 * kChains * kLanes) {
#pragma GCC unroll 12
    for (Floats& sum : sums) sum = hn::MulAdd(sum, splat(factor), splat(factor));
  }
  return total(sums);
}

float exponentiate(std::span<const float> values) {
  const AnchoredExp exp(values[0]);
  Floats sums[] = {splat(0), splat(0), splat(0), splat(0)};
  for (std::size_t i = 0; i < values.size(); i += 4 * kLanes) {
#pragma GCC unroll 4
    for (std::size_t c = 0; c < 4; ++c)
      sums[c] = exp.add_to(sums[c], hn::LoadU(FloatTag(), &values[i + c * kLanes]));
  }
  return total(sums);
}

float read(std::string_view bytes) {
  Floats peaks[] = {splat(0), splat(0), splat(0), splat(0)};
  for (std::size_t i = 0; i + 4 * kLanes <= bytes.size() / sizeof(float); i += 4 * kLanes) {
#pragma GCC unroll 4
    for (std::size_t c = 0; c < 4; ++c) {
      peaks[c] = hn::Max(peaks[c], load_floats<ElementType::f32>(FloatTag(), bytes.data(), i + c * kLanes));
    }
  }
  return total(peaks);
}

}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {
namespace {

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

// Times `steps` calls of `step`, whose results are kept so that the compiler must compute them.
template <class Step>
void print_seconds(ThreadPool& pool, std::size_t steps, const Step& step) {
  std::vector<float> results(steps);
  const double seconds =
      seconds_of([&] { pool.for_each(steps, [&](std::size_t i, std::size_t) { results[i] = step(i); }); });
  fmt::print("{}\n{}\n", std::accumulate(results.begin(), results.end(), 0.0), seconds);
}

void time_kernel(ThreadPool& pool, const Tensor& logits, const Tensor& ids) {
  std::vector<Target> targets;
  for (std::uint64_t row = 0; row < ids.count(); ++row)
    targets.push_back({row, static_cast<std::uint32_t>(ids.integer(row))});
  const auto scorer = make_logits_scorer({}, pool);
  ScoreTotals totals;
  std::vector<double> times(std::clamp<std::size_t>(400'000'000 / logits.count(), 5, 1000));
  for (double& time : times) {
    time = seconds_of([&] {
      totals = {};
      const TargetScores scores = finish(scorer->score(logits.matrix(), targets), logits.shape.back());
      for (const TargetScore& score : scores.tokens) totals.add(score);
    });
  }
  std::sort(times.begin(), times.end());
  fmt::print("{}\n{}\n", totals.mean_nll(), times[times.size() / 2]);
}

int probe(const std::vector<std::string>& words) {
  constexpr std::size_t kStep = 4 << 20;
  const CpuLevel level = cpu_level();
  ThreadPool pool(std::stoul(words.at(1)));
  if (words[0] == "fma") {
    const float factor = 1 / static_cast<float>(words.size());
    print_seconds(pool, 100 * std::stoul(words.at(2)),
                  [&](std::size_t) { return TESSERA_KERNEL(level, multiply_and_add)(10'000'000, factor); });
  } else if (words[0] == "exp") {
    print_seconds(pool, std::stoul(words.at(2)) / kStep, [&](std::size_t) {
      std::vector<float> values(4096, -1);
      for (std::size_t done = 0; done < kStep; done += values.size())
        values.back() = -TESSERA_KERNEL(level, exponentiate)(values);
      return values.back();
    });
  } else if (words[0] == "read") {
    const MappedFile file(words.at(2));
    print_seconds(pool, divide_up(file.bytes().size(), kStep), [&](std::size_t i) {
      return TESSERA_KERNEL(level, read)(file.bytes().substr(i * kStep, kStep));
    });
  } else {
    time_kernel(pool, ArrayFile(words.at(2)).get(""), ArrayFile(words.at(3)).get(""));
  }
  return 0;
}

}  // namespace
}  // namespace tessera

int main(int count, char** words) { return tessera::probe({words + 1, words + count}); }
#endif

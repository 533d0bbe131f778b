// What screening learns about one token, and how exact logits then correct its result.
//
// A log-sum-exp needs exact logits only where the probability is. Each token therefore refines a sample of
// the entries: all the likely ones, and each of the others with a chance in proportion to its probability. A
// sampled entry's correction is divided by that chance, so it also stands for those that were passed over.
// This is priority sampling (Duffield, Lund and Thorup). With n samples the error that remains is at most
// about 1 / sqrt(n) of one logit's, however flat the distribution is, and even if thousands of equal rows all
// err alike. The samples also measure that error, so a token is never passed on the strength of a model
// alone.
//
// An entry's noise depends on the token's hidden state too. Real states have much in common, so a weight
// row's rounding errs alike for all of them, and one sample for all would leave a bias in their mean loss.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <span>

#include "score/partials.h"
#include "score/screen/kernels.h"
#include "score/screen/shortlist.h"

namespace tessera {

// The logit of an id, exact but for one rounding to f32.
using ExactLogit = std::function<float(std::uint32_t id)>;

class alignas(64) ScreenedToken {
 public:
  // What to add to a logit for its priority in the sample. `size` is that of its weights, and at least 1.
  static float bonus(float size);

  // `error` is the standard deviation of a typical screened logit. `known_logit` is any one in the range, or
  // -inf.
  void reset(float error, float known_logit, std::size_t top_k);

  // A logit is within this times its size of the screened one. It is NaN if the screen is too coarse for use.
  float margin() const { return margin_; }
  float leader_threshold() const { return leaders_.threshold(); }
  float sample_threshold() const { return sample_.threshold(); }

  // A thread holds mutex() for all that it offers from one tile.
  void offer(std::uint32_t id, float logit, float bonus, const Hit& hit);
  std::mutex& mutex() { return mutex_; }

  // Corrects what was reduced from screened logits. False if the result may be past the bound.
  bool refine(const ExactLogit& exact, std::uint32_t target, Partial& partial, std::span<Candidate> top);

 private:
  bool correct_sums(const ExactLogit& exact, Partial& partial);
  bool find_leaders(const ExactLogit& exact, std::uint32_t target, Partial& partial,
                    std::span<Candidate> top);

  std::mutex mutex_;
  Shortlist sample_;
  Shortlist leaders_;
  float error_ = 0;
  float margin_ = 0;
  float log_share_ = 0;  // of the probability, above which an entry is always worth refining
};

}  // namespace tessera

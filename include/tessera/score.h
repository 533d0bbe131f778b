// Cross-entropy of arrays in memory, with the results of `tessera score --no-shift`: row i predicts target i.
// Any number of threads may call at once. Nothing is printed. A failure is a tessera::Error.
//
//   const std::vector<float> logits = {0, 0, 0, 0, 1, 2, 3, 4};  // two tokens, a vocabulary of four
//   const std::vector<tessera::TokenId> targets = {2, 3};
//   const double perplexity = tessera::score_logits({logits, 4}, targets).perplexity;
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tessera/api.h"

namespace TESSERA_NAMESPACE {

// A view of whole rows that lie one after another, each of `columns` numbers.
class Matrix {
 public:
  Matrix(std::span<const float> values, std::size_t columns) : Matrix(values, columns, Type::f32) {}
  static Matrix f16(std::span<const std::uint16_t> bits, std::size_t columns) {
    return {bits, columns, Type::f16};
  }
  static Matrix bf16(std::span<const std::uint16_t> bits, std::size_t columns) {
    return {bits, columns, Type::bf16};
  }

 private:
  friend struct MatrixAccess;
  enum class Type : std::uint8_t { f32, f16, bf16 };

  template <class Number>
  Matrix(std::span<const Number> values, std::size_t columns, Type type)
      : data_(values.data()), size_(values.size()), columns_(columns), type_(type) {}

  const void* data_;
  std::size_t size_;
  std::size_t columns_;
  Type type_;
};

enum class Precision : std::uint8_t {
  automatic,  // the fastest arithmetic within 2e-3 nats a token of float64
  f32,        // within 5e-4
  bf16,       // hidden states and weights are rounded to bf16
  i16,        // products in block-scaled 16-bit integers on any CPU, refined to within 2e-3
};

// Each field is the command line's option of that name.
struct ScoreOptions {
  TokenId ignore_index = -100;  // a target that does not count; its row may hold anything
  std::size_t vocab_size = 0;   // only so many entries are real; 0 for all
  double logit_scale = 1;       // z = logit_scale * (h . w + b)
  double softcap = 0;           // then softcap * tanh(z / softcap); 0 for none
  double z_loss = 0;            // these two change only Scores::loss
  double label_smoothing = 0;
  Precision precision = Precision::automatic;
  std::size_t token_tile = 0;  // 0 fits the caches
  std::size_t vocab_tile = 0;
  std::size_t threads = 0;  // 0 for all the cores allowed; it never changes a result
};

// In nats, over the targets that count. Means of no targets are NaN.
struct Scores {
  std::vector<float> nll;  // for each target; 0 where it does not count
  std::size_t tokens = 0;
  double sum_nll = 0;
  double mean_nll = 0;
  double standard_error = 0;  // of mean_nll; NaN for one token or an infinite loss
  double perplexity = 0;
  double accuracy = 0;  // top-1, from 0 to 1
  double loss = 0;
};

// From logits [N, V] and N targets.
TESSERA_API Scores score_logits(const Matrix& logits, std::span<const TokenId> targets,
                                const ScoreOptions& options = {});

// The logits of a hidden state h are weights . h + bias.
struct OutputLayer {
  Matrix weights;                    // [V, D]
  std::span<const float> bias = {};  // [V], or empty
};

// From hidden states [N, D] and N targets, in tiles, so that the [N, V] logits never exist.
TESSERA_API Scores score_hidden(const Matrix& hidden, const OutputLayer& layer,
                                std::span<const TokenId> targets, const ScoreOptions& options = {});

}  // namespace TESSERA_NAMESPACE

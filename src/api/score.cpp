#include "tessera/score.h"

#include "api/boundary.h"
#include "api/options.h"
#include "in_memory/array_scores.h"

namespace tessera::v1 {

struct MatrixAccess {
  static Tensor tensor(const Matrix& matrix, const char* role) {
    if (matrix.columns_ == 0 || matrix.size_ % matrix.columns_ != 0) {
      fail("{}: {} numbers are not whole rows of {}; check the number of columns", role, matrix.size_,
           matrix.columns_);
    }
    constexpr ElementType kTypes[] = {ElementType::f32, ElementType::f16, ElementType::bf16};
    return {.place = role,
            .type = kTypes[static_cast<int>(matrix.type_)],
            .shape = {matrix.size_ / matrix.columns_, matrix.columns_},
            .data = static_cast<const char*>(matrix.data_)};
  }
};

namespace {

template <class T>
Tensor vector_of(std::span<const T> values, ElementType type, const char* role) {
  return {.place = role,
          .type = type,
          .shape = {values.size()},
          .data = reinterpret_cast<const char*>(values.data())};
}

ScoreSettings settings_of(const ScoreOptions& options) {
  return {.precision = engine_precision(options.precision),
          .ignore_index = options.ignore_index,
          .vocab_size = unless_zero(options.vocab_size),
          .logit_scale = options.logit_scale,
          .softcap = unless_zero(options.softcap),
          .loss = {.z_loss = options.z_loss, .label_smoothing = options.label_smoothing},
          .token_tile = options.token_tile,
          .vocab_tile = options.vocab_tile};
}

Scores score_rows(const Tensor& rows, const OutputHead& head, std::span<const TokenId> targets,
                  const ScoreOptions& options) {
  const ScoreSettings settings = settings_of(options);
  const ScoreBatch batch{rows, vector_of(targets, ElementType::i32, "targets")};
  auto [nll, totals] = as_library_call([&] {
    ThreadPool pool(options.threads);
    Progress silent;
    return score_arrays(batch, head, settings, {pool, silent, Log::silent()});
  });
  return {.nll = std::move(nll),
          .tokens = totals.tokens,
          .sum_nll = totals.sum_nll,
          .mean_nll = totals.mean_nll(),
          .standard_error = totals.standard_error(),
          .perplexity = totals.perplexity(),
          .accuracy = totals.accuracy(),
          .loss = totals.loss()};
}

}  // namespace

Scores score_logits(const Matrix& logits, std::span<const TokenId> targets, const ScoreOptions& options) {
  return score_rows(MatrixAccess::tensor(logits, "logits"), {}, targets, options);
}

Scores score_hidden(const Matrix& hidden, const OutputLayer& layer, std::span<const TokenId> targets,
                    const ScoreOptions& options) {
  const Tensor rows = MatrixAccess::tensor(hidden, "hidden");
  const Tensor weights = MatrixAccess::tensor(layer.weights, "weights");
  // The engine would also take [D, V], which this interface does not offer.
  if (weights.shape[1] != rows.shape[1]) {
    fail("weights: rows of {0} do not match hidden states of {1}; give the output layer as [V, {1}]",
         weights.shape[1], rows.shape[1]);
  }
  OutputHead head{weights};
  if (!layer.bias.empty()) head.bias = vector_of(layer.bias, ElementType::f32, "bias");
  return score_rows(rows, head, targets, options);
}

}  // namespace tessera::v1

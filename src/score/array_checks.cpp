#include "score/array_checks.h"

#include "base/error.h"

namespace tessera {
namespace {

void check_range(std::string_view name, double value, double least, double most) {
  if (value >= least && value <= most) return;
  fail_usage("{}: {} is out of range; give {} to {}", setting(name), value, least, most);
}

void require_real(const Tensor& tensor, std::string_view role) {
  if (is_real(tensor.type)) return;
  fail("{}: {} must be f32, f16, bf16 or f64, not {}; check which array is which", tensor.place, role,
       name_of(tensor.type));
}

// A model may have flattened [B, S, .] to [B * S, .], and one row needs no axis of its own.
void check_rows(const Tensor& values, const Tensor& targets) {
  if (values.shape.empty() || values.shape.size() > 3) {
    fail("{}: the shape {} is neither [N, .] nor [B, S, .]; reshape the array", values.place,
         format_shape(values.shape));
  }
  const Shape rows(values.shape.begin(), values.shape.end() - 1);
  if (rows.size() == 2 ? rows == targets.shape : values.matrix().rows == targets.count()) return;
  fail("{}: the shape {} does not match the rows of {}, which is {}; give one target for each row",
       targets.place, format_shape(targets.shape), values.place, format_shape(values.shape));
}

MatrixView oriented(const Tensor& weights, const Tensor& hidden) {
  const std::uint64_t depth = hidden.shape.back();
  if (depth == 0)
    fail("{}: the shape {} has no dimensions; save the hidden states again", hidden.place,
         format_shape(hidden.shape));
  if (weights.shape.size() == 2 && weights.shape[1] == depth) return weights.matrix();
  if (weights.shape.size() == 2 && weights.shape[0] == depth) return weights.matrix().transposed();
  fail(
      "{0}: the shape {1} is neither [V, {2}] nor [{2}, V], as {3} needs; give the same model's output layer",
      weights.place, format_shape(weights.shape), depth, hidden.place);
}

MatrixView bias_of(const Tensor& bias, const Operands& operands, std::string_view weights) {
  require_real(bias, "a bias");
  MatrixView row = bias.matrix();
  if (row.rows != 1 || row.columns < operands.vocabulary || row.columns > operands.stored_vocabulary) {
    fail("{}: the shape {} is not [{}]; give the bias that belongs to {}", bias.place,
         format_shape(bias.shape), operands.stored_vocabulary, weights);
  }
  row.columns = operands.vocabulary;
  return row;
}

}  // namespace

void check_settings(const ScoreSettings& settings) {
  check_range("logit_scale", settings.logit_scale, kMinFactor, kMaxFactor);
  check_range("softcap", settings.softcap.value_or(1), kMinFactor, kMaxFactor);
  check_range("z_loss", settings.loss.z_loss, 0, kMaxFactor);
  check_range("label_smoothing", settings.loss.label_smoothing, 0, 1);
}

Operands check_arrays(const ScoreBatch& batch, const OutputHead& head,
                      std::optional<std::uint64_t> vocab_size) {
  if (head.weights) require_real(*head.weights, "weights");
  require_real(batch.values, head.weights ? "hidden states" : "logits");
  check_rows(batch.values, batch.targets);
  for (const ScoreBatch::Mask& mask : batch.masks) {
    if (mask.values.shape == batch.targets.shape) continue;
    fail("{}: the shape {} is not the targets' {}; give one mask value for each target", mask.values.place,
         format_shape(mask.values.shape), format_shape(batch.targets.shape));
  }

  const std::string& place = head.weights ? head.weights->place : batch.values.place;
  const MatrixView weights = head.weights ? oriented(*head.weights, batch.values) : MatrixView();
  const std::uint64_t stored = head.weights ? weights.rows : batch.values.shape.back();
  const std::uint64_t vocabulary = vocab_size.value_or(stored);
  if (vocabulary > stored) {
    fail("{}: the vocabulary has {} entries, not {}; lower {}", place, stored, vocabulary,
         setting("vocab_size"));
  }
  if (vocabulary == 0 || vocabulary > kMaxVocabulary) {
    fail("{}: a vocabulary of {} entries is outside the limits of 1 to {}; check the array's shape", place,
         stored, kMaxVocabulary);
  }
  Operands operands{stored, vocabulary, weights.row_range(0, vocabulary)};
  if (head.bias) operands.bias = bias_of(*head.bias, operands, place);
  return operands;
}

std::optional<Operands> check_baseline(const ScoreBatch& batch, const OutputHead& head,
                                       std::optional<std::uint64_t> vocab_size, const Operands& model) {
  if (!batch.baseline) return std::nullopt;
  const Operands baseline = check_arrays({*batch.baseline, batch.targets}, head, vocab_size);
  if (baseline.vocabulary != model.vocabulary) {
    fail(
        "{}: the baseline's vocabulary has {} entries, and the model's {}; if they are only padded "
        "differently, "
        "give the tokenizer's size as {}",
        (head.weights ? *head.weights : *batch.baseline).place, baseline.vocabulary, model.vocabulary,
        setting("vocab_size"));
  }
  return baseline;
}

}  // namespace tessera

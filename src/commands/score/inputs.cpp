#include "commands/score/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "score/scorer.h"

namespace tessera {
namespace {

constexpr const char* kAttentionMask = "attention_mask";

std::vector<std::string> batch_paths(const ScoreOptions& options) {
  const bool named_arrays = !options.logits.empty() || !options.hidden.empty();
  return named_arrays || !options.batches.empty() ? options.batches : std::vector<std::string>{"-"};
}

void check_sources(const ScoreOptions& options) {
  const bool logits = !options.logits.empty();
  const bool hidden = !options.hidden.empty();
  if (logits && hidden) fail_usage("--logits and --hidden are two ways to score; give one");
  if (logits && !options.weights.empty())
    fail_usage("--logits need no --weights; leave them out, or give --hidden");
  if (hidden && options.weights.empty()) fail_usage("--hidden needs the output layer; add --weights");
  if (!options.bias.empty() && options.weights.empty())
    fail_usage("--bias belongs to the output layer; add --weights");
  if (logits || hidden) {
    if (!options.batches.empty())
      fail_usage("{}: batch files replace --logits and --hidden; give one or the other", options.batches[0]);
    if (options.targets.empty()) fail_usage("there is nothing to predict; add --targets");
  } else if (!options.targets.empty() || !options.mask.empty()) {
    fail_usage(
        "--targets and --mask go with --logits or --hidden; add one, or put the arrays in the batch files");
  } else if (options.batches.empty() && isatty(STDIN_FILENO) != 0) {
    fail_usage("there is nothing to score; give --logits, --hidden or batch files");
  }
}

void require_real(const Tensor& tensor, std::string_view role) {
  if (is_real(tensor.type)) return;
  fail("{}: {} must be f32, f16, bf16 or f64, not {}; check which array is which", tensor.place, role,
       name_of(tensor.type));
}

std::optional<Tensor> find(const ArrayFile& file, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (file.contains(name)) return file.get(name);
  }
  return std::nullopt;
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

}  // namespace

std::string describe_row(const Shape& targets, std::uint64_t row) {
  if (targets.size() < 2) return fmt::format("row {}", row);
  return fmt::format("row {} (sequence {}, position {})", row, row / targets[1], row % targets[1]);
}

void check_score_options(const ScoreOptions& options) {
  check_sources(options);
  if (options.shift && options.no_shift) fail_usage("--shift and --no-shift contradict each other; give one");
}

std::vector<std::string> files_to_score(const ScoreOptions& options) {
  std::vector<std::string> paths = batch_paths(options);
  for (const std::string& text :
       {options.logits, options.hidden, options.weights, options.bias, options.targets, options.mask}) {
    if (!text.empty()) paths.push_back(ArrayName(text).path);
  }
  for (const std::string& path : options.tokenizer.files()) paths.push_back(path);
  return paths;
}

ScoreInputs::ScoreInputs(const ScoreOptions& options) : options_(options), paths_(batch_paths(options)) {
  for (std::size_t batch = 0; batch < std::max<std::size_t>(paths_.size(), 1); ++batch) {
    const Tensor targets = targets_of(batch);
    if (is_real(targets.type) || targets.type == ElementType::boolean) {
      fail("{}: targets must be integers, not {}; save the token ids", targets.place, name_of(targets.type));
    }
    if (targets.shape.size() > 2) {
      fail("{}: the shape {} is neither [N] nor [B, S]; reshape the targets", targets.place,
           format_shape(targets.shape));
    }
    if (targets.shape.size() == 2 && !options.shift && !options.no_shift) {
      fail_usage(
          "{}: sequences of the shape {} may be shifted already or not; add --shift if position i predicts "
          "target i+1, as with Hugging Face's labels, or else --no-shift",
          targets.place, format_shape(targets.shape));
    }
    layout_.push_back(targets.shape);
  }
  if (!options.weights.empty()) {
    weights_ = named(options.weights, {"weights", "weight", "lm_head.weight"});
    require_real(*weights_, "weights");
  }
  if (!options.bias.empty()) {
    bias_ = named(options.bias, {"bias", "lm_head.bias"});
    require_real(*bias_, "a bias");
  }
}

std::shared_ptr<ArrayFile> ScoreInputs::file(const std::string& path, bool keep) {
  if (const auto found = kept_.find(path); found != kept_.end()) return found->second;
  auto opened = std::make_shared<ArrayFile>(path);
  std::error_code ignored;
  const bool read_once = path == "-" || !std::filesystem::is_regular_file(path, ignored);
  if (keep || read_once) kept_[path] = opened;
  return opened;
}

Tensor ScoreInputs::named(const std::string& text, Names usual) {
  const ArrayName name(text);
  const auto arrays = file(name.path, true);
  if (!name.array.empty()) return arrays->get(name.array);
  if (const auto names = arrays->names(); names.size() == 1) return arrays->get(names[0]);
  if (auto found = find(*arrays, usual)) return *found;
  fail("{0}: the file holds {1}; choose an array as {0}:NAME", arrays->name(), arrays->listing());
}

Tensor ScoreInputs::targets_of(std::size_t batch) {
  if (paths_.empty()) return named(options_.targets, {"targets", "labels"});
  const auto arrays = file(paths_[batch], false);
  if (auto found = find(*arrays, {"targets", "labels"})) return *found;
  fail(
      "{}: a batch file needs 'targets' or 'labels', and this holds {}; add them, or name arrays with "
      "--logits or "
      "--hidden and --targets",
      arrays->name(), arrays->listing());
}

ScoreBatch ScoreInputs::open(std::size_t index) {
  ScoreBatch batch{.targets = targets_of(index)};
  if (batch.targets.shape != layout_[index])
    fail("{}: the file changed while it was read; run again", batch.targets.place);
  const char* role = weights_ ? "hidden" : "logits";
  if (paths_.empty()) {
    batch.values = named(weights_ ? options_.hidden : options_.logits, {role});
    if (!options_.mask.empty()) {
      Tensor mask = named(options_.mask, {"mask", kAttentionMask});
      const bool is_attention = mask.place.ends_with(fmt::format(":{}", kAttentionMask)) ||
                                std::filesystem::path(mask.place).stem() == kAttentionMask;
      batch.masks.push_back({std::move(mask), is_attention});
    }
  } else {
    const auto arrays = file(paths_[index], false);
    if (!arrays->contains(role)) {
      if (arrays->contains("hidden"))
        fail_usage("{}: hidden states need the output layer; add --weights", arrays->name());
      if (arrays->contains("logits"))
        fail_usage("{}: logits need no --weights; leave them out", arrays->name());
      fail("{}: a batch file needs 'logits' or 'hidden', and this holds {}; save them under that name",
           arrays->name(), arrays->listing());
    }
    batch.values = arrays->get(role);
    if (auto mask = find(*arrays, {"mask"})) batch.masks.push_back({*mask, false});
    if (auto mask = find(*arrays, {kAttentionMask})) batch.masks.push_back({*mask, true});
  }

  require_real(batch.values, weights_ ? "hidden states" : "logits");
  check_rows(batch.values, batch.targets);
  for (const ScoreBatch::Mask& mask : batch.masks) {
    if (mask.values.shape == batch.targets.shape) continue;
    fail("{}: the shape {} is not the targets' {}; give one mask value for each target", mask.values.place,
         format_shape(mask.values.shape), format_shape(batch.targets.shape));
  }
  attach_vocabulary(batch);
  return batch;
}

void ScoreInputs::attach_vocabulary(ScoreBatch& batch) {
  const std::string& place = weights_ ? weights_->place : batch.values.place;
  if (weights_) batch.weights = oriented(*weights_, batch.values);
  const std::uint64_t stored = weights_ ? batch.weights->rows : batch.values.shape.back();
  batch.vocabulary = options_.vocab_size.value_or(stored);
  if (batch.vocabulary > stored)
    fail("{}: the vocabulary has {} entries, not {}; lower --vocab-size", place, stored, batch.vocabulary);
  if (batch.vocabulary == 0 || batch.vocabulary > kMaxVocabulary) {
    fail("{}: a vocabulary of {} entries is outside the limits of 1 to {}; check the array's shape", place,
         stored, kMaxVocabulary);
  }
  if (stored != vocabulary_.value_or(stored)) {
    fail("{}: the vocabulary has {} entries, and {} in earlier batches; score each model's batches apart",
         batch.values.place, stored, *vocabulary_);
  }
  vocabulary_ = stored;
  if (weights_) batch.weights->rows = batch.vocabulary;
  if (!bias_) return;
  batch.bias = bias_->matrix();
  if (batch.bias.rows != 1 || batch.bias.columns < batch.vocabulary || batch.bias.columns > stored) {
    fail("{}: the shape {} is not [{}]; give the bias that belongs to {}", bias_->place,
         format_shape(bias_->shape), stored, place);
  }
  batch.bias.columns = batch.vocabulary;
}

}  // namespace tessera

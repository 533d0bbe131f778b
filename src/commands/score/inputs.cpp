#include "commands/score/inputs.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/output_path.h"
#include "commands/score/row_fields.h"

namespace tessera {
namespace {

constexpr const char* kAttentionMask = "attention_mask";
constexpr const char* kBaselineLogits = "baseline_logits";
constexpr const char* kBaselineHidden = "baseline_hidden";

// Our names come first, and then those of Hugging Face's trainer and models.
const std::initializer_list<const char*> kTargetNames = {"targets", "labels", "label_ids"};
const std::initializer_list<const char*> kLogitNames = {"logits", "predictions"};
const std::initializer_list<const char*> kHiddenNames = {"hidden", "hidden_states", "last_hidden_state"};
const std::initializer_list<const char*> kWeightNames = {"weights", "weight", "lm_head.weight"};
const std::initializer_list<const char*> kBiasNames = {"bias", "lm_head.bias"};

std::vector<std::string> batch_paths(const ScoreOptions& options) {
  const bool named_arrays = !options.logits.empty() || !options.hidden.empty();
  return named_arrays || !options.batches.empty() ? options.batches : std::vector<std::string>{"-"};
}

void check_sources(const ScoreOptions& options) {
  const bool logits = !options.logits.empty();
  const bool hidden = !options.hidden.empty();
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

void check_baseline_sources(const ScoreOptions& options) {
  if (!options.baseline_logits.empty() && options.logits.empty())
    fail_usage(
        "--baseline-logits is compared with --logits; add that, or give --baseline-hidden with --hidden");
  if (!options.baseline_hidden.empty() && options.hidden.empty())
    fail_usage(
        "--baseline-hidden is compared with --hidden; add that, or give --baseline-logits with --logits");
  if (options.baseline_weights.empty() && options.baseline_bias.empty()) return;
  const char* option = options.baseline_weights.empty() ? "--baseline-bias" : "--baseline-weights";
  if (options.weights.empty()) fail_usage("{} is for hidden states; leave it out, or add --weights", option);
  if (!options.hidden.empty() && options.baseline_hidden.empty())
    fail_usage("{} needs the baseline's hidden states; add --baseline-hidden", option);
}

std::optional<Tensor> find(const ArrayFile& file, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (file.contains(name)) return file.get(name);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> files_to_score(const ScoreOptions& options) {
  std::vector<std::string> paths = batch_paths(options);
  for (const std::string& text :
       {options.logits, options.hidden, options.weights, options.bias, options.targets, options.mask,
        options.baseline_logits, options.baseline_hidden, options.baseline_weights, options.baseline_bias}) {
    if (!text.empty()) paths.push_back(ArrayName(text).path);
  }
  for (const std::string& path : options.tokenizer.files()) paths.push_back(path);
  return paths;
}

ScoreInputs::ScoreInputs(const ScoreOptions& options) : options_(options), paths_(batch_paths(options)) {
  check_sources(options);
  check_baseline_sources(options);
  has_baseline_ = !options.baseline_logits.empty() || !options.baseline_hidden.empty();
  for (std::size_t batch = 0; batch < std::max<std::size_t>(paths_.size(), 1); ++batch) {
    const Tensor targets = targets_of(batch);
    if (is_real(targets.type) || targets.type == ElementType::boolean) {
      fail("{}: targets must be integers, not {}; save the token ids", targets.place, name_of(targets.type));
    }
    if (targets.shape.size() > 2) {
      fail("{}: the shape {} is neither [N] nor [B, S]; reshape the targets", targets.place,
           format_shape(targets.shape));
    }
    if (targets.shape.size() == 2 && !options.settings.shift && !options.no_shift) {
      fail_usage(
          "{}: sequences of the shape {} may be shifted already or not; add --shift if position i predicts "
          "target i+1, as with Hugging Face's labels, or else --no-shift",
          targets.place, format_shape(targets.shape));
    }
    layout_.push_back(targets.shape);
    if (!paths_.empty()) note_baseline(*file(paths_[batch], false), batch == 0);
  }
}

const char* ScoreInputs::baseline_name() const {
  return options_.weights.empty() ? kBaselineLogits : kBaselineHidden;
}

void ScoreInputs::note_baseline(const ArrayFile& batch, bool is_first) {
  const bool has_one = batch.contains(baseline_name());
  if (!has_one && batch.contains(kBaselineHidden))
    fail_usage("{}: '{}' is compared with hidden states; give those, and --weights", batch.name(),
               kBaselineHidden);
  if (!has_one && batch.contains(kBaselineLogits))
    fail_usage("{}: '{}' is compared with logits; give those, and no --weights", batch.name(),
               kBaselineLogits);
  if (!has_one && !(options_.baseline_weights.empty() && options_.baseline_bias.empty())) {
    fail(
        "{}: the baseline's output layer needs '{}', and this holds {}; save its hidden states under that "
        "name",
        batch.name(), kBaselineHidden, batch.listing());
  }
  if (!is_first && has_one != has_baseline_) {
    fail("{}: {} '{}', unlike the batches before it; give all batches a baseline, or none", batch.name(),
         has_one ? "holds" : "lacks", baseline_name());
  }
  has_baseline_ = has_one;
}

OutputHead ScoreInputs::head() {
  OutputHead head;
  if (!options_.weights.empty()) head.weights = named(options_.weights, kWeightNames);
  if (!options_.bias.empty()) head.bias = named(options_.bias, kBiasNames);
  return head;
}

OutputHead ScoreInputs::baseline_head() {
  // Without an option of its own, an array may lie in the file that holds the model's.
  const auto own = [&](const std::string& text, const std::string& models, Names usual,
                       const char* name) -> std::optional<Tensor> {
    if (!text.empty()) return named(text, usual, name);
    if (!has_baseline_ || models.empty()) return std::nullopt;
    return find(*file(ArrayName(models).path, true), {name});
  };
  return {own(options_.baseline_weights, options_.weights, kWeightNames, "baseline_weights"),
          own(options_.baseline_bias, options_.bias, kBiasNames, "baseline_bias")};
}

// Targets from a file apart may have been shifted or changed on purpose, so they need not match any others.
std::optional<Tensor> ScoreInputs::baseline_targets(const std::string& values, const std::string& baseline) {
  const ArrayName targets(options_.targets);
  const std::string path = ArrayName(baseline).path;
  if (targets.path != ArrayName(values).path || targets.path == path) return std::nullopt;
  const auto arrays = file(path, true);
  const std::optional<Tensor> found =
      targets.array.empty() ? find(*arrays, kTargetNames) : find(*arrays, {targets.array.c_str()});
  return found && !is_real(found->type) && found->count() == count_of(layout_[0]) ? found : std::nullopt;
}

std::shared_ptr<ArrayFile> ScoreInputs::file(const std::string& path, bool keep) {
  if (const auto found = kept_.find(path); found != kept_.end()) return found->second;
  auto opened = std::make_shared<ArrayFile>(path);
  const bool read_once = path == "-" || !is_plain_file(path);
  if (keep || read_once) kept_[path] = opened;
  return opened;
}

Tensor ScoreInputs::named(const std::string& text, Names usual, const char* preferred) {
  const ArrayName name(text);
  const auto arrays = file(name.path, true);
  if (!name.array.empty()) return arrays->get(name.array);
  if (const auto names = arrays->names(); names.size() == 1) return arrays->get(names[0]);
  if (preferred != nullptr && arrays->contains(preferred)) return arrays->get(preferred);
  if (auto found = find(*arrays, usual)) return *found;
  fail("{0}: the file holds {1}; choose an array as {0}:NAME", arrays->name(), arrays->listing());
}

Tensor ScoreInputs::targets_of(std::size_t batch) {
  if (paths_.empty()) return named(options_.targets, kTargetNames);
  const auto arrays = file(paths_[batch], false);
  if (auto found = find(*arrays, kTargetNames)) return *found;
  if (options_.settings.shift && arrays->contains("input_ids")) return arrays->get("input_ids");
  fail(
      "{}: a batch file needs 'targets' or 'labels', and this holds {}; add them, or name arrays with "
      "--logits or --hidden and --targets",
      arrays->name(), arrays->listing());
}

std::optional<Tensor> ScoreInputs::input_ids(std::size_t batch) {
  const auto arrays =
      paths_.empty() ? file(ArrayName(options_.targets).path, true) : file(paths_[batch], false);
  const std::optional<Tensor> ids = input_ids_in(*arrays, layout_[batch]);
  return ids || paths_.empty() || !has_training_mask(*arrays) ? ids : targets_of(batch);
}

ScoreBatch ScoreInputs::open(std::size_t index) {
  ScoreBatch batch{.targets = targets_of(index)};
  if (batch.targets.shape != layout_[index])
    fail("{}: the file changed while it was read; run again", batch.targets.place);
  const bool has_head = !options_.weights.empty();
  const Names names = has_head ? kHiddenNames : kLogitNames;
  if (paths_.empty()) {
    const std::string& values = has_head ? options_.hidden : options_.logits;
    batch.values = named(values, names);
    if (has_baseline_) {
      const std::string& baseline = has_head ? options_.baseline_hidden : options_.baseline_logits;
      batch.baseline = named(baseline, names, baseline_name());
      batch.baseline_targets = baseline_targets(values, baseline);
    }
    if (!options_.mask.empty()) {
      Tensor mask = named(options_.mask, {"mask", kAttentionMask});
      const bool is_attention = mask.place.ends_with(fmt::format(":{}", kAttentionMask)) ||
                                std::filesystem::path(mask.place).stem() == kAttentionMask;
      batch.masks.push_back({std::move(mask), is_attention});
    }
  } else {
    const auto arrays = file(paths_[index], false);
    const std::optional<Tensor> values = find(*arrays, names);
    if (!values) {
      if (find(*arrays, kHiddenNames))
        fail_usage("{}: hidden states need the output layer; add --weights", arrays->name());
      if (find(*arrays, kLogitNames))
        fail_usage("{}: logits need no --weights; leave them out", arrays->name());
      fail("{}: a batch file needs 'logits' or 'hidden', and this holds {}; save them under that name",
           arrays->name(), arrays->listing());
    }
    batch.values = *values;
    if (has_baseline_) batch.baseline = arrays->get(baseline_name());
    add_row_fields(*arrays, options_, batch);
  }

  return batch;
}

}  // namespace tessera

#include "commands/score.h"

#include <algorithm>
#include <filesystem>

#include "commands/commands.h"
#include "commands/options/groups.h"
#include "commands/score/inputs.h"
#include "commands/score/report.h"

namespace tessera {
namespace {

shards::Fingerprint fingerprint_of(const ScoreOptions& options) {
  shards::Fingerprint print;
  print.add_options(options.settings.top_k, std::filesystem::path(options.mask).stem() == "attention_mask");
  print.add_inputs(options.batches.empty() && options.targets.empty() ? Paths{"-"} : options.batches);
  for (const std::string& text :
       {options.logits, options.hidden, options.weights, options.bias, options.targets, options.mask,
        options.baseline_logits, options.baseline_hidden, options.baseline_weights, options.baseline_bias}) {
    print.add_options(text.empty());
    if (text.empty()) continue;
    const ArrayName name{text};
    print.add_options(name.array);
    print.add_inputs({name.path});
  }
  return print;
}

// The tokens that a debug file shows. A target that a mask leaves out becomes an ignored one.
std::vector<std::int64_t> show_input_ids(ScoreBlock& block, const ScoreBatch& batch,
                                         const Tensor& input_ids) {
  std::vector<std::int64_t> ids;
  for (std::size_t place = 0; place < block.ids.size(); ++place) {
    ids.push_back(input_ids.integer(block.first + place));
    for (const ScoreBatch::Mask& mask : batch.masks) {
      if (mask.values.real(block.first + place) == 0) (mask.is_attention ? ids : block.ids)[place] = -1;
    }
  }
  return ids;
}

// A shard is a part of all the batches' positions, end to end.
void score_shard(ScoreInputs& inputs, ArrayScorer& scorer, const ScoreSettings& settings, Shard shard,
                 const CommandContext& context, const shards::ByteSink& add_record) {
  const ScoreLayout& layout = inputs.layout();
  std::uint64_t total = 0;
  for (const Shape& shape : layout) total += count_of(shape);
  context.progress.start(shard.end(total) - shard.begin(total), "tokens");

  std::uint64_t batch_start = 0;
  for (std::size_t batch = 0; batch < layout.size(); batch_start += count_of(layout[batch++])) {
    const std::uint64_t size = count_of(layout[batch]);
    const auto within_batch = [&](std::uint64_t at) {
      return std::clamp(at, batch_start, batch_start + size) - batch_start;
    };
    const std::uint64_t begin = within_batch(shard.begin(total));
    const std::uint64_t end = within_batch(shard.end(total));
    if (begin == end && size != 0) continue;  // an empty batch is still checked
    const ScoreBatch arrays = inputs.open(batch);
    // Only with --shift does a label stand at the position of its own token.
    const std::optional<Tensor> input_ids =
        settings.top_k && settings.shift ? inputs.input_ids(batch) : std::nullopt;
    scorer.score(arrays, begin, end, [&](ScoreBlock&& block) {
      auto shown = input_ids ? show_input_ids(block, arrays, *input_ids) : std::vector<std::int64_t>();
      add_record(shards::pack(ScoreRecord{batch, std::move(block), std::move(shown)}));
    });
  }
  context.progress.finish();
}

Summary run_score(ScoreOptions options, const ShardOptions& sharding, const CommandContext& context) {
  const Placement placement(sharding, context);
  options.settings.vocab_shard = placement.cell.vocabulary;
  if (!options.report.debug_file.empty()) options.settings.top_k = options.report.top_k;

  const shards::PartLabel label = placement.label("score", [&] { return fingerprint_of(options); });
  ScoreInputs inputs(options);
  const OutputHead baseline_head = inputs.baseline_head();
  ArrayScorer scorer(options.settings, inputs.head(), context, baseline_head);
  if (!options.bias.empty() && baseline_head.weights && !baseline_head.bias)
    fail_usage(
        "the baseline has its own weights, and only the model a bias; give --baseline-bias, if only zeros");
  const ScoreHead head{.title = options.batches.empty() ? options.targets : options.batches.front(),
                       .weights = options.weights,
                       .settings = options.settings,
                       .tokenizer = options.tokenizer,
                       .layout = inputs.layout(),
                       .has_details = options.settings.top_k.has_value(),
                       .has_baseline = inputs.has_baseline()};
  const auto work = [&](const shards::ByteSink& add_record) {
    score_shard(inputs, scorer, options.settings, placement.cell.rows, context, add_record);
  };
  return run_job(
      {.label = label,
       .inputs = files_to_score(options),
       .report = options.report,
       .head = shards::pack(head),
       .work = work,
       .make_reducer =
           [&](Outputs& outputs) { return make_score_reducer(head, options.report, outputs, context); }},
      placement, context);
}

}  // namespace

Command score_command() {
  Command command("score", "Cross-entropy from arrays that a model wrote");
  auto& options = command.keep<ScoreOptions>();

  command.group("Input");
  command.option("BATCH", "", options.batches,
                 "npz or safetensors files with arrays named logits or hidden, targets or labels, and "
                 "perhaps masks");
  command.group("Arrays (x.npy, x.npz[:name] or x.safetensors[:name])");
  command.option("--logits", "L", options.logits, "Logits, [N,V] or [B,S,V]").answers("rows");
  command.option("--hidden", "H", options.hidden, "Final hidden states, [N,D] or [B,S,D]").answers("rows");
  command.option("--weights", "W", options.weights, "The output layer, [V,D] or [D,V]");
  command.option("--bias", "B", options.bias, "Its bias, [V]");
  command.option("--targets", "T", options.targets, "Token ids, [N] or [B,S]");
  command.option("--mask", "M", options.mask, "1 for each target that counts, 0 for the others");

  command.group("A baseline to compare with");
  command.option("--baseline-logits", "L0", options.baseline_logits, "Its logits, beside --logits")
      .answers("baseline");
  command.option("--baseline-hidden", "H0", options.baseline_hidden, "Its hidden states, beside --hidden")
      .answers("baseline");
  command.option("--baseline-weights", "W0", options.baseline_weights,
                 "Its output layer (default: --weights)");
  command.option("--baseline-bias", "B0", options.baseline_bias, "Its bias (default: --bias)");

  command.group("Targets");
  command
      .flag("--shift", options.settings.shift,
            "Position i predicts target i+1, as with Hugging Face's labels")
      .answers("shift");
  command.flag("--no-shift", options.no_shift, "Position i predicts target i").answers("shift");
  command.option("--ignore-index", "I", options.settings.ignore_index,
                 "Targets of this value do not count (default: -100)");

  constexpr double kMaxSize = 2147483647;
  command.group("Arithmetic");
  command
      .option("--vocab-size", "V", options.settings.vocab_size,
              "Use only the first V entries of a padded output layer")
      .between(1, kMaxSize);
  command.option("--logit-scale", "S", options.settings.logit_scale, "Multiply the logits by S")
      .between(kMinFactor, kMaxFactor);
  command.option("--softcap", "C", options.settings.softcap, "Then take C*tanh(z/C) of each logit z")
      .between(kMinFactor, kMaxFactor);
  command
      .option("--z-loss", "A", options.settings.loss.z_loss,
              "Add A times the squared log-sum-exp to the loss")
      .between(0, kMaxFactor);
  command
      .option("--label-smoothing", "E", options.settings.loss.label_smoothing,
              "Smooth the loss as PyTorch does")
      .between(0, 1);
  command
      .option("--token-tile", "N", options.settings.token_tile, "Tokens in a tile (default: fits the caches)")
      .between(1, 1e19);
  command
      .option("--vocab-tile", "N", options.settings.vocab_tile,
              "Vocabulary entries in a tile (default: fits the caches)")
      .between(1, 1e19);

  add_scoring_options(command, options.settings.precision, options.report);
  command.option("--per-token", "FILE", options.report.per_token,
                 "Write each token's loss, as npy in the targets' shape");
  add_tokenizer_options(command, options.tokenizer);
  const ShardOptions& sharding = add_shard_options(command, Axes::rows_and_vocabulary);

  command.examples = {
      "tessera score --logits logits.npy --targets ids.npy",
      "tessera score --hidden h.npy --weights model.safetensors:wte.weight --targets ids.npy --shift",
      "tessera score --logits quantized.npy --baseline-logits original.npy --targets ids.npy",
      "tessera score --weights head.safetensors batch-*.safetensors --shift --debug-file out.html"};
  command.run = [&](const CommandContext& context) { return run_score(options, sharding, context); };
  return command;
}

}  // namespace tessera

#include "commands/score.h"

#include "commands.h"
#include "option_groups.h"

namespace tessera::app {

Command score_command() {
  Command command("score", "Cross-entropy from arrays that a model wrote");
  auto& options = command.keep<ScoreOptions>();

  command.group("Input");
  command.option("BATCH", "", options.batches,
                 "npz or safetensors files with arrays named logits or hidden, targets or labels, and "
                 "perhaps mask or attention_mask");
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
  command.run = [&](const CommandContext& context) { run_score(options, sharding, context); };
  return command;
}

}  // namespace tessera::app

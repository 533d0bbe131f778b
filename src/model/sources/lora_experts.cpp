// peft adapts experts as transformers holds them, in stacks, however the checkpoint stores them.
#include <string>
#include <vector>

#include "base/error.h"
#include "model/sources/sources.h"

namespace tessera {

std::string stack_updated_by(const ExpertsSpec& experts, std::size_t width, const LowRank& update) {
  const DenseSpec& each = experts.expert;
  const auto fits = [&](std::size_t inputs, std::size_t outputs) {
    const std::size_t ranks = update.down.shape[0];
    return update.down.shape[1] == inputs && update.up.shape == Shape{outputs, ranks} &&
           ranks % experts.count == 0;
  };
  const bool is_down = fits(each.width, width);
  if (is_down == fits(width, (each.gated ? 2 : 1) * each.width)) {
    fail(
        "{}: its shapes do not name one stack of the experts; check the base, or merge it with peft's "
        "merge_and_unload()",
        update.down.place);
  }
  return is_down ? "down_proj" : each.gated ? "gate_up_proj" : "up_proj";
}

void adapt_experts(const ExpertsSpec& experts, const std::string& layer, const std::string& stack,
                   const LowRank& update, Weights& weights) {
  const DenseSpec& each = experts.expert;
  const std::string prefix = fmt::format("{}{}.", layer, each.module);
  if (weights.contains(prefix + stack)) return weights.adapt(prefix + stack, update);
  const std::vector<std::string> modules = stack == "down_proj" ? std::vector{each.out} : each.in;
  const std::size_t outputs = update.up.shape[0] / modules.size();
  for (std::size_t i = 0; i < experts.count; ++i) {
    for (std::size_t part = 0; part < modules.size(); ++part) {
      weights.adapt(fmt::format("{}{}.{}.weight", prefix, i, modules[part]),
                    update.of_expert(i, experts.count).of_outputs(part * outputs, outputs));
    }
  }
}

}  // namespace tessera

// RoPE's frequencies, and the ways of scaling them to a longer context than the model first had.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/error.h"
#include "model/families/families.h"

namespace tessera {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;

// Each scaling slows a frequency by `factor`, or keeps it, or does a share of both.
void slow_down(float& frequency, double factor, double share) {
  frequency = static_cast<float>(frequency * (share / factor + 1 - share));
}

// The share goes by how many turns a pair makes within the original context.
void scale_as_llama3(const ConfigFile& parameters, double context, Rope& rope) {
  const double low = parameters.positive("low_freq_factor");
  const double high = parameters.positive("high_freq_factor");
  if (high < low) fail("high_freq_factor is below low_freq_factor; correct one");
  for (float& frequency : rope.frequencies) {
    const double turns = context * frequency / kFullTurn;
    const double share = turns >= high ? 0 : std::min(1.0, (high - turns) / (high - low));
    slow_down(frequency, parameters.positive("factor"), share);
  }
}

// YaRN's share grows with the pair's number, from the pair that makes beta_fast turns to that with beta_slow.
void scale_as_yarn(const ConfigFile& parameters, double context, double factor, Rope& rope) {
  const auto pairs = static_cast<double>(rope.frequencies.size());
  const auto pair_with = [&](double turns) {
    return pairs * std::log(context / (turns * kFullTurn)) / std::log(parameters.positive("rope_theta"));
  };
  const bool truncate = parameters.flag("truncate", true);
  const double fast = pair_with(parameters.positive("beta_fast", 32));
  const double slow = pair_with(parameters.positive("beta_slow", 1));
  const double first = std::max(truncate ? std::floor(fast) : fast, 0.0);
  const double last = std::min(truncate ? std::ceil(slow) : slow, 2 * pairs - 1);
  const double length = first == last ? 0.001 : last - first;
  for (std::size_t i = 0; i < rope.frequencies.size(); ++i)
    slow_down(rope.frequencies[i], factor, std::clamp((static_cast<double>(i) - first) / length, 0.0, 1.0));

  const double above = parameters.positive("mscale", 0);
  const double below = parameters.positive("mscale_all_dim", 0);
  const double usual =
      above != 0 && below != 0 ? yarn_gain(factor, above) / yarn_gain(factor, below) : yarn_gain(factor, 1);
  rope.magnitude = static_cast<float>(parameters.positive("attention_factor", usual));
}

// A factor for each pair, from one list within the original context and from another beyond it.
void scale_as_longrope(const ConfigFile& parameters, double context, double factor, Rope& rope) {
  const auto slow_down_by = [&](const char* name, std::vector<float>& frequencies) {
    const auto* factors = parameters.find(name);
    const auto is_positive = [](const Json& value) { return value.is_number() && value > 0; };
    if (factors == nullptr || !factors->is_array() || factors->size() != frequencies.size() ||
        !std::ranges::all_of(*factors, is_positive)) {
      fail("{} is not a list of {} positive numbers; correct it", name, frequencies.size());
    }
    for (std::size_t i = 0; i < factors->size(); ++i) slow_down(frequencies[i], (*factors)[i], 1);
  };
  rope.long_frequencies = rope.frequencies;
  slow_down_by("short_factor", rope.frequencies);
  slow_down_by("long_factor", rope.long_frequencies);
  const double usual = factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(context));
  rope.magnitude = static_cast<float>(parameters.positive("attention_factor", usual));
}

}  // namespace

double yarn_gain(double factor, double weight) { return 1 + 0.1 * weight * std::log(std::max(factor, 1.0)); }

ConfigFile rope_parameters(const ConfigFile& file) {
  const auto completed = [&](const char* name) {
    Json parameters = file.section(name).json();
    parameters["rope_type"] =
        file.section(name).text("rope_type", file.section(name).text("type", "default"));
    if (parameters["rope_type"] == "mrope")
      parameters["rope_type"] = "default";  // for text, its axes are one
    parameters.erase("type");
    if (const auto* context = file.find("original_max_position_embeddings"))
      parameters["original_max_position_embeddings"] = *context;
    return ConfigFile(parameters)
        .with_defaults({{"rope_theta", file.positive("rope_theta", 10000)},
                        {"partial_rotary_factor", file.fraction("partial_rotary_factor", 1)},
                        {"max_position_embeddings", file.size("max_position_embeddings", 2048)}});
  };
  if (file.section("rope_scaling").json().empty()) return completed("rope_parameters");
  if (!file.section("rope_parameters").json().empty() &&
      completed("rope_scaling").json() != completed("rope_parameters").json()) {
    fail("rope_scaling and rope_parameters differ; put all of RoPE's settings in one");
  }
  return completed("rope_scaling");
}

Rope read_rope(const ConfigFile& parameters, std::size_t head_width, PartialRope partial) {
  const std::string type = parameters.text("rope_type", parameters.text("type", "default"));
  const double share = type == "proportional" ? 1 : parameters.fraction("partial_rotary_factor", 1);
  if (share != 1 && partial == PartialRope::refused)
    fail_unsupported("partial_rotary_factor in this architecture");
  constexpr std::size_t kMaxHeadWidth = 8192;  // each layer's spec holds a frequency for each pair
  if (head_width > kMaxHeadWidth) fail("a head has over {} dimensions; correct head_dim", kMaxHeadWidth);
  const auto dimensions = static_cast<std::size_t>(static_cast<double>(head_width) * share);
  if (dimensions % 2 != 0) fail_unsupported(fmt::format("RoPE on {} dimensions, an odd number,", dimensions));

  // Each step is rounded to f32, as in transformers.
  Rope rope;
  const auto theta = static_cast<float>(parameters.positive("rope_theta"));
  for (std::size_t i = 0; i < dimensions; i += 2)
    rope.frequencies.push_back(1 / std::pow(theta, static_cast<float>(i) / static_cast<float>(dimensions)));

  const std::size_t positions = parameters.size("max_position_embeddings");
  const std::size_t original = parameters.size("original_max_position_embeddings", positions);
  const auto context = static_cast<double>(original);
  const double factor = parameters.positive("factor", static_cast<double>(positions) / context);
  if (type == "linear") {
    for (float& frequency : rope.frequencies) slow_down(frequency, parameters.positive("factor"), 1);
  } else if (type == "llama3") {
    scale_as_llama3(parameters, context, rope);
  } else if (type == "yarn") {
    scale_as_yarn(parameters, context, factor, rope);
  } else if (type == "longrope") {
    scale_as_longrope(parameters, context, factor, rope);
    rope.short_context = original;
  } else if (type == "proportional") {
    // The frequencies are those of the whole head, and the slower pairs do not turn.
    const auto turning = static_cast<std::size_t>(parameters.fraction("partial_rotary_factor", 1) *
                                                  static_cast<double>(head_width) / 2);
    for (std::size_t i = 0; i < rope.frequencies.size(); ++i)
      rope.frequencies[i] =
          i < turning ? rope.frequencies[i] / static_cast<float>(parameters.positive("factor", 1)) : 0;
  } else if (type != "default" && type != "dynamic") {
    // "dynamic" changes nothing within the model's positions.
    fail_unsupported(fmt::format("rope_type \"{}\"", type));
  }
  // transformers does not read attn_factor, which some checkpoints hold for other programs.
  parameters.refuse_all_but({"attention_factor",
                             "attn_factor",
                             "beta_fast",
                             "beta_slow",
                             "factor",
                             "finetuned",
                             "high_freq_factor",
                             "long_factor",
                             "low_freq_factor",
                             "max_position_embeddings",
                             "mrope_interleaved",
                             "mrope_section",
                             "mscale",
                             "mscale_all_dim",
                             "original_max_position_embeddings",
                             "partial_rotary_factor",
                             "rope_theta",
                             "rope_type",
                             "short_factor",
                             "truncate",
                             "type"});
  return rope;
}

void read_rope_by_layer_type(const ConfigFile& file, double full_theta, double sliding_theta,
                             DecoderConfig& config) {
  const ConfigFile kinds = file.section("rope_parameters");
  kinds.refuse_all_but({"full_attention", "sliding_attention"});
  const ConfigFile full = file.section("rope_scaling").with_defaults(kinds.section("full_attention").json());
  for (LayerSpec& layer : config.layers) {
    AttentionSpec& attention = layer.attention();
    const bool slides = attention.window != 0;
    const ConfigFile parameters = slides ? kinds.section("sliding_attention") : full;
    attention.rope = read_rope(parameters.with_defaults({{"rope_theta", slides ? sliding_theta : full_theta},
                                                         {"max_position_embeddings", config.positions}}),
                               attention.head_width);
  }
}

}  // namespace tessera

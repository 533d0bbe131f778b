#include "model/gpt2_config.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/json_nesting.h"
#include "base/utf8.h"

namespace tessera {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kUseScore = "save its hidden states or logits, and use tessera score";

// Far above any real model, and low enough that the product of two sizes cannot overflow.
constexpr std::uint64_t kMaxSize = std::uint64_t{1} << 24;

Json parse_json(std::string_view text) {
  refuse_deep_json(text);
  try {
    return Json::parse(utf8::without_byte_order_mark(text));
  } catch (const Json::parse_error& error) {
    fail("byte {}: broken JSON; correct it, or download the checkpoint again", error.byte - 1);
  } catch (const Json::out_of_range&) {
    fail("a number is too large; correct it");
  }
}

const Json* find(const Json& config, const char* name) {
  const auto found = config.find(name);
  return found == config.end() || found->is_null() ? nullptr : &*found;
}

void read(const Json& config, const char* name, std::size_t& size) {
  const Json* value = find(config, name);
  if (value == nullptr) return;
  const double number = value->is_number() ? value->get<double>() : 0;
  if (number < 1 || number > kMaxSize || number != std::floor(number)) {
    fail("{} is not a whole number from 1 to {}; correct it", name, kMaxSize);
  }
  size = static_cast<std::size_t>(number);
}

void read(const Json& config, const char* name, bool& flag) {
  const Json* value = find(config, name);
  if (value == nullptr) return;
  if (!value->is_boolean()) fail("{} is neither true nor false; correct it", name);
  flag = *value;
}

void read(const Json& config, const char* name, float& number) {
  const Json* value = find(config, name);
  if (value == nullptr) return;
  if (!value->is_number() || *value < 0 || *value > 1)
    fail("{} is not a number from 0 to 1; correct it", name);
  number = *value;
}

void read(const Json& config, const char* name, std::string& text) {
  const Json* value = find(config, name);
  if (value == nullptr) return;
  if (!value->is_string()) fail("{} is not a string; correct it", name);
  text = *value;
}

Activation activation_named(std::string_view name) {
  constexpr std::pair<std::string_view, Activation> kNames[] = {
      {"gelu_new", Activation::gelu_tanh},  {"gelu_pytorch_tanh", Activation::gelu_tanh},
      {"gelu_fast", Activation::gelu_tanh}, {"gelu_accurate", Activation::gelu_tanh},
      {"gelu", Activation::gelu_erf},       {"gelu_python", Activation::gelu_erf},
      {"relu", Activation::relu},           {"silu", Activation::silu},
      {"swish", Activation::silu}};
  for (const auto& [known, activation] : kNames) {
    if (known == name) return activation;
  }
  fail("activation_function \"{}\" is not supported; {}", name, kUseScore);
}

void refuse_other_models(const Json& config) {
  std::string type;
  read(config, "model_type", type);
  // The first GPT-2 checkpoints are older than model_type.
  if (type.empty() && !config.contains("n_embd"))
    fail("no model_type; add \"model_type\": \"gpt2\" if it is one");
  if (!type.empty() && type != "gpt2")
    fail("the architecture is \"{}\", and eval runs only \"gpt2\"; {}", type, kUseScore);
  for (const char* name : {"add_cross_attention", "pruned_heads", "quantization_config", "auto_map"}) {
    const Json* value = find(config, name);
    if (value != nullptr && !value->empty() && *value != false)
      fail("{} is not supported; {}", name, kUseScore);
  }
}

}  // namespace

float Gpt2Config::attention_scale(std::size_t layer) const {
  const double by_width = scale_by_head_width ? std::sqrt(static_cast<double>(head_width())) : 1;
  return static_cast<float>(1 / (by_width * static_cast<double>(scale_by_layer ? layer + 1 : 1)));
}

Gpt2Config parse_gpt2_config(std::string_view text) {
  const Json json = parse_json(text);
  if (!json.is_object()) fail("not a JSON object; download or save the checkpoint again");
  refuse_other_models(json);

  Gpt2Config config;
  read(json, "vocab_size", config.vocabulary);
  read(json, "n_positions", config.positions);
  read(json, "n_embd", config.width);
  read(json, "n_layer", config.layers);
  read(json, "n_head", config.heads);
  // transformers takes these names for the same four, and lets them win.
  read(json, "max_position_embeddings", config.positions);
  read(json, "hidden_size", config.width);
  read(json, "num_hidden_layers", config.layers);
  read(json, "num_attention_heads", config.heads);
  if (config.width % config.heads != 0) {
    fail("n_embd ({}) is not a multiple of n_head ({}); correct one", config.width, config.heads);
  }
  config.inner_width = 4 * config.width;
  read(json, "n_inner", config.inner_width);
  read(json, "layer_norm_epsilon", config.epsilon);
  read(json, "scale_attn_weights", config.scale_by_head_width);
  read(json, "scale_attn_by_inverse_layer_idx", config.scale_by_layer);
  read(json, "tie_word_embeddings", config.tied_head);
  std::string activation = "gelu_new";
  read(json, "activation_function", activation);
  config.activation = activation_named(activation);

  // Models with a vocabulary of their own often keep GPT-2's 50256 here, which names nothing.
  const Json* begin = find(json, "bos_token_id");
  if (begin != nullptr && begin->is_number_unsigned() && *begin < config.vocabulary) {
    config.bos_token = begin->get<std::uint32_t>();
  }
  return config;
}

}  // namespace tessera

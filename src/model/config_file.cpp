#include "model/config_file.h"

#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/json_nesting.h"
#include "base/utf8.h"

namespace tessera {

ConfigFile::ConfigFile(std::string_view text) {
  refuse_deep_json(text);
  try {
    json_ = nlohmann::json::parse(utf8::without_byte_order_mark(text));
  } catch (const nlohmann::json::parse_error& error) {
    fail("byte {}: broken JSON; correct it, or download the checkpoint again", error.byte - 1);
  } catch (const nlohmann::json::out_of_range&) {
    fail("a number is too large; correct it");
  }
  if (!json_.is_object()) fail("not a JSON object; download or save the checkpoint again");
}

const nlohmann::json* ConfigFile::find(std::string_view name) const {
  const auto found = json_.find(name);
  return found == json_.end() || found->is_null() ? nullptr : &*found;
}

std::size_t ConfigFile::size(std::string_view name, std::size_t fallback) const {
  // This is far above any real model, and low enough that the product of two sizes cannot overflow.
  constexpr std::size_t kMaxSize = 1 << 24;
  const auto* value = find(name);
  if (value == nullptr) return fallback;
  const double number = value->is_number() ? value->get<double>() : 0;
  if (number < 1 || number > kMaxSize || number != std::floor(number)) {
    fail("{} is not a whole number from 1 to {}; correct it", name, kMaxSize);
  }
  return static_cast<std::size_t>(number);
}

float ConfigFile::fraction(std::string_view name, float fallback) const {
  const auto* value = find(name);
  if (value != nullptr && (!value->is_number() || *value < 0 || *value > 1)) {
    fail("{} is not a number from 0 to 1; correct it", name);
  }
  return value == nullptr ? fallback : value->get<float>();
}

bool ConfigFile::flag(std::string_view name, bool fallback) const {
  const auto* value = find(name);
  if (value != nullptr && !value->is_boolean()) fail("{} is neither true nor false; correct it", name);
  return value == nullptr ? fallback : value->get<bool>();
}

std::string ConfigFile::text(std::string_view name, std::string_view fallback) const {
  const auto* value = find(name);
  if (value != nullptr && !value->is_string()) fail("{} is not a string; correct it", name);
  return value == nullptr ? std::string(fallback) : value->get<std::string>();
}

Activation ConfigFile::activation(std::string_view name, std::string_view fallback) const {
  constexpr std::pair<std::string_view, Activation> kNames[] = {
      {"gelu_new", Activation::gelu_tanh},  {"gelu_pytorch_tanh", Activation::gelu_tanh},
      {"gelu_fast", Activation::gelu_tanh}, {"gelu_accurate", Activation::gelu_tanh},
      {"gelu", Activation::gelu_erf},       {"gelu_python", Activation::gelu_erf},
      {"relu", Activation::relu},           {"silu", Activation::silu},
      {"swish", Activation::silu}};
  const std::string wanted = text(name, fallback);
  for (const auto& [known, kind] : kNames) {
    if (known == wanted) return kind;
  }
  fail_unsupported(fmt::format("{} \"{}\"", name, wanted));
}

void ConfigFile::refuse(std::string_view name) const {
  const auto* value = find(name);
  if (value != nullptr && !value->empty() && *value != false) fail_unsupported(name);
}

void fail_unsupported(std::string_view what) {
  fail("{} is not supported; save its hidden states or logits, and use tessera score", what);
}

}  // namespace tessera

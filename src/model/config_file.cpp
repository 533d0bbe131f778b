#include "model/config_file.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/input_file.h"
#include "base/json_nesting.h"
#include "base/python_json.h"
#include "base/utf8.h"

namespace tessera {

ConfigFile ConfigFile::read(const std::string& path) {
  const MappedFile file(path, kMaxSettingsBytes);
  return with_place(path, [&] { return parse(file.bytes()); });
}

ConfigFile ConfigFile::parse(std::string_view text) {
  nlohmann::json json;
  refuse_deep_json(text);
  try {
    json = nlohmann::json::parse(with_nonfinite_quoted(utf8::without_byte_order_mark(text)));
  } catch (const nlohmann::json::parse_error& error) {
    fail("byte {}: broken JSON; correct it, or download the checkpoint again", error.byte - 1);
  } catch (const nlohmann::json::out_of_range&) {
    fail("a number is too large; correct it");
  }
  if (!json.is_object()) fail("not a JSON object; download or save the checkpoint again");
  return ConfigFile(std::move(json));
}

ConfigFile ConfigFile::with_defaults(nlohmann::json defaults) const {
  defaults.update(json_);
  return ConfigFile(std::move(defaults));
}

ConfigFile ConfigFile::section(std::string_view name) const {
  const auto* value = find(name);
  if (value != nullptr && !value->is_object()) fail("{} is not an object; correct it", name);
  return ConfigFile(value == nullptr ? nlohmann::json::object() : *value);
}

const nlohmann::json* ConfigFile::find(std::string_view name) const {
  const auto found = json_.find(name);
  return found == json_.end() || found->is_null() ? nullptr : &*found;
}

std::size_t ConfigFile::size(std::string_view name, std::optional<std::size_t> fallback,
                             std::size_t least) const {
  // This is far above any real model, and low enough that the product of two sizes cannot overflow.
  constexpr std::size_t kMaxSize = 1 << 24;
  if (!has(name) && fallback) return *fallback;
  const double number = number_or_nan(name);
  if (number < static_cast<double>(least) || number > kMaxSize || number != std::floor(number)) {
    fail("{} is not a whole number from {} to {}; correct it", name, least, kMaxSize);
  }
  return static_cast<std::size_t>(number);
}

double ConfigFile::positive(std::string_view name, std::optional<double> fallback) const {
  if (!has(name) && fallback) return *fallback;
  const double number = number_or_nan(name);
  if (!(number > 1e-30 && number < 1e30)) fail("{} is not a positive number; correct it", name);
  return number;
}

double ConfigFile::fraction(std::string_view name, std::optional<double> fallback) const {
  if (!has(name) && fallback) return *fallback;
  const double number = number_or_nan(name);
  if (!(number >= 0 && number <= 1)) fail("{} is not a number from 0 to 1; correct it", name);
  return number;
}

double ConfigFile::number_or_nan(std::string_view name) const {
  if (!has(name)) fail("{} is missing; add it", name);
  return find(name)->is_number() ? find(name)->get<double>() : NAN;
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
      {"swish", Activation::silu},          {"gelu_python_tanh", Activation::gelu_tanh}};
  const std::string wanted = text(name, fallback);
  for (const auto& [known, kind] : kNames) {
    if (known == wanted) return kind;
  }
  fail_unsupported(fmt::format("{} \"{}\"", name, wanted));
}

void ConfigFile::refuse(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    const auto* value = find(name);
    if (value != nullptr && !value->empty() && *value != false && *value != 0) fail_unsupported(name);
  }
}

void ConfigFile::refuse_all_but(std::initializer_list<std::string_view> known) const {
  for (const auto& field : json_.items()) {
    if (std::ranges::find(known, field.key()) == known.end()) refuse({field.key()});
  }
}

void fail_unsupported(std::string_view what) {
  fail("{} is not supported; save its hidden states or logits, and use tessera score", what);
}

}  // namespace tessera

#include "model/config_file.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"

namespace tessera {

ConfigFile ConfigFile::read(const std::string& path) {
  return read_json_file(path, [](Json object) { return ConfigFile(std::move(object)); });
}

ConfigFile ConfigFile::with_defaults(Json defaults) const {
  defaults.update(json_);
  return ConfigFile(std::move(defaults));
}

ConfigFile ConfigFile::section(std::string_view name) const {
  const auto* value = find(name);
  if (value != nullptr && !value->is_object()) fail("{} is not an object; correct it", name);
  return ConfigFile(value == nullptr ? Json::object() : *value);
}

const Json* ConfigFile::find(std::string_view name) const {
  const Json& value = field(json_, name);
  return value.is_null() ? nullptr : &value;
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
  return tessera::flag(json_, name, fallback);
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
      {"swish", Activation::silu},          {"gelu_python_tanh", Activation::gelu_tanh},
      {"relu2", Activation::relu_squared}};
  const std::string wanted = text(name, fallback);
  for (const auto& [known, kind] : kNames) {
    if (known == wanted) return kind;
  }
  fail_unsupported(fmt::format("{} \"{}\"", name, wanted));
}

bool ConfigFile::lists(std::string_view name, const Json& item) const {
  const Json* list = find(name);
  if (list != nullptr && !list->is_array()) fail("{} is not a list; correct it", name);
  return list != nullptr && std::find(list->begin(), list->end(), item) != list->end();
}

void ConfigFile::require(std::string_view name, std::initializer_list<Json> allowed) const {
  if (has(name) && std::ranges::find(allowed, *find(name)) == allowed.end())
    fail_unsupported(
        fmt::format("{} {}", name, find(name)->dump(-1, ' ', false, Json::error_handler_t::replace)));
}

void ConfigFile::refuse(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    const auto* value = find(name);
    if (value != nullptr && !value->empty() && *value != false && *value != 0) fail_unsupported(name);
  }
}

void ConfigFile::refuse_all_but(std::initializer_list<std::string_view> known) const {
  for (const auto& item : json_.items()) {
    if (std::ranges::find(known, item.key()) == known.end()) refuse({item.key()});
  }
}

void fail_unsupported(std::string_view what) {
  fail(
      "{} is not supported; use tessera score on the model's logits, or on its hidden states with any {} and "
      "{} that it has",
      what, setting("logit_scale"), setting("softcap"));
}

}  // namespace tessera

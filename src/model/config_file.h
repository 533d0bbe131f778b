// A model's settings, as in config.json. Each getter checks its field. For one that is absent or null it
// gives the fallback, and fails if there is none.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/json.h"
#include "model/kernels.h"

namespace tessera {

class ConfigFile {
 public:
  explicit ConfigFile(Json object) : json_(std::move(object)) {}

  // Only these errors name a place.
  static ConfigFile read(const std::string& path);

  // Fills in the fields that are absent. A null stays, since it often turns a feature off.
  ConfigFile with_defaults(Json defaults) const;

  // An object inside this one, which is empty if it is absent.
  ConfigFile section(std::string_view name) const;

  const Json& json() const { return json_; }
  const Json* find(std::string_view name) const;
  bool has(std::string_view name) const { return find(name) != nullptr; }

  std::size_t size(std::string_view name, std::optional<std::size_t> fallback = {},
                   std::size_t least = 1) const;
  double positive(std::string_view name, std::optional<double> fallback = {}) const;
  double fraction(std::string_view name, std::optional<double> fallback = {}) const;
  bool flag(std::string_view name, bool fallback) const;
  std::string text(std::string_view name, std::string_view fallback) const;
  Activation activation(std::string_view name, std::string_view fallback) const;

  // Whether a list, which is empty if it is absent, holds the item.
  bool lists(std::string_view name, const Json& item) const;

  // Fails if the field is there with another value.
  void require(std::string_view name, std::initializer_list<Json> allowed) const;

  // These fail if such a field asks for anything: if it is not null, false, 0 or empty.
  void refuse(std::initializer_list<std::string_view> names) const;
  void refuse_all_but(std::initializer_list<std::string_view> known) const;

 private:
  double number_or_nan(std::string_view name) const;

  Json json_;
};

// For what would change the arithmetic in a way that the decoder cannot follow.
[[noreturn]] void fail_unsupported(std::string_view what);

}  // namespace tessera

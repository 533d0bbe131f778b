// A model's config.json. Each getter checks its field, and gives the fallback for one that is absent or null.
#pragma once

#include <cstddef>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "model/kernels.h"

namespace tessera {

class ConfigFile {
 public:
  explicit ConfigFile(std::string_view text);

  const nlohmann::json* find(std::string_view name) const;

  std::size_t size(std::string_view name, std::size_t fallback) const;
  float fraction(std::string_view name, float fallback) const;
  bool flag(std::string_view name, bool fallback) const;
  std::string text(std::string_view name, std::string_view fallback) const;
  Activation activation(std::string_view name, std::string_view fallback) const;

  // Fails if the field asks for anything.
  void refuse(std::string_view name) const;

 private:
  nlohmann::json json_;
};

// For what would change the arithmetic in a way that the decoder cannot follow.
[[noreturn]] void fail_unsupported(std::string_view what);

}  // namespace tessera

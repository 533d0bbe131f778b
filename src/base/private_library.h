// The shared libraries that are installed with Tessera, and loaded on first use.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tessera {

// The path of the library of that name, if this installation has one.
std::optional<std::string> find_private_library(std::string_view name);

}  // namespace tessera

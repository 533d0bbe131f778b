#pragma once

#include <string_view>

namespace tessera {

// Such as "0.2.0". It is a function so that a new version compiles one file again, not all.
std::string_view version();

}  // namespace tessera

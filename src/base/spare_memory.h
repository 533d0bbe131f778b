// For steps that would crash, and not fail, if `ulimit -v` or `-d` refused them memory.
#pragma once

#include <cstddef>

namespace tessera {

bool has_spare(std::size_t megabytes);

}  // namespace tessera

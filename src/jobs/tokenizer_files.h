// The files of a tokenizer, for jobs that must know all that they read.
#pragma once

#include <string>
#include <vector>

namespace tessera {

// Those in `folder` that a tokenizer can be loaded from, in byte order.
std::vector<std::string> tokenizer_files_in(const std::string& folder);

}  // namespace tessera

// Where the results of `count`, `score`, `eval` and `merge` go.
#pragma once

#include <cstdint>
#include <string>

namespace tessera {

constexpr std::uint64_t kMaxTopK = 100;

struct ReportOptions {
  bool json = false;
  std::string output;  // of the summary; empty for standard output
  std::string per_token;
  std::string per_document;
  std::string debug_file;
  std::uint64_t top_k = 5;
};

}  // namespace tessera

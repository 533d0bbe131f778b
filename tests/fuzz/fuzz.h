// The fuzz targets, and what they share. A target may refuse its input with a tessera::Error. Any other
// exception, a crash, a hang or a large allocation is a finding.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/error.h"

namespace tessera::fuzz {

// What the fuzzer made: perhaps some bytes that choose options, then fields such as the content of files.
class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  // From 0 to count - 1.
  std::size_t choose(std::size_t count) {
    const std::string_view byte = take(1, 0);
    return byte.empty() ? 0 : static_cast<unsigned char>(byte[0]) % count;
  }
  bool flag() { return choose(2) == 1; }

  // Empty after the last.
  std::string_view field() { return take(rest_.find(kSeparator), kSeparator.size()); }
  std::string_view rest() const { return rest_; }

 private:
  static constexpr std::string_view kSeparator = "\n8<\n";

  std::string_view take(std::size_t size, std::size_t skipped) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(std::min(rest_.size(), taken.size() + skipped));
    return taken;
  }

  std::string_view rest_;
};

using Target = void(Input input);
Target chat_templates, columns, fast_and_plain, gguf, npy, parts, patterns, quantized, rank_files,
    safetensors, saved_baselines, sentencepiece_models, token_files, tokenizer_folders, tokenizers;

inline void expect(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("broken: ") + promise);
}

// Whether `work` ran to its end.
template <class Work>
bool accepts(Work work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    expect(std::string_view(error.what()).find('\n') == std::string_view::npos, "an error is one line");
    return false;
  }
}

inline void run(Target target, std::string_view bytes) {
  accepts([&] { target(Input(bytes)); });
}

}  // namespace tessera::fuzz

// Counts a document's bytes and words as its text goes by.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "eval/request.h"

namespace tessera::eval {

// Words are len(re.split(r"\s+", text)), as in lm-evaluation-harness: one more than the runs of whitespace.
class TextMeter {
 public:
  // Parts may meet inside a character.
  void add(std::string_view text);

  // Also starts the next document.
  TextSize finish();

 private:
  void count_all_but(std::size_t last_bytes);

  TextSize size_{.words = 1};
  bool in_whitespace_ = false;
  std::string uncounted_;
};

}  // namespace tessera::eval

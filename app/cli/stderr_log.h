// The engines' messages on standard error, with each option spelled as its flag.
#pragma once

#include "base/log.h"

namespace tessera::app {

class StderrLog final : public Log {
 public:
  void write(Level level, std::string_view message) override;

  Level least_shown = Level::info;
};

}  // namespace tessera::app

// --config files. CLI11's own reader is not used: it takes no escapes, and cuts strings at a #.
#pragma once

#include <string>
#include <vector>

namespace tessera::app {

struct ConfigEntry {
  std::string table;
  std::string option;               // as on the command line, such as "--bad-records"
  std::vector<std::string> values;  // as they would be typed; several for an array
};

std::vector<ConfigEntry> read_config(const std::string& path);

}  // namespace tessera::app

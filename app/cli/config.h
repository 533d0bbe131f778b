// --config files. CLI11's own reader is not used: it takes no escapes, and cuts strings at a #.
#pragma once

#include <string>
#include <vector>

namespace tessera::app {

struct Setting {
  std::string table;
  std::string option;               // as on the command line, such as "--bad-records"
  std::vector<std::string> values;  // as they would be typed; several for an array
};

std::vector<Setting> read_config(const std::string& path);

}  // namespace tessera::app

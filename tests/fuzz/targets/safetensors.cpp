// A safetensors header and its data. The header's length is filled in, or nearly every change would end
// there.
#include <vector>

#include "fuzz/arrays.h"

namespace tessera::fuzz {

void safetensors(Input input) {
  if (input.flag()) return read_arrays(input.rest());
  const std::string_view header = input.field();
  const std::uint64_t length = header.size();
  const std::string file =
      std::string(reinterpret_cast<const char*>(&length), sizeof length).append(header).append(input.rest());
  const std::vector<char> without_slack(file.begin(), file.end());
  read_arrays({without_slack.data(), without_slack.size()});
}

}  // namespace tessera::fuzz

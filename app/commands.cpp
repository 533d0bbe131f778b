#include "commands.h"

namespace tessera::app {

std::vector<Command> all_commands() {
  return {
      // encode, decode, count
      encode_command(),
      decode_command(),
      count_command(),

      // dump, compare

      // score

      // eval
  };
}

}  // namespace tessera::app

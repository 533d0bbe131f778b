#include "commands.h"

namespace tessera::app {

std::vector<Command> all_commands() {
  return {
      // encode, decode, count

      // dump, compare

      // score

      // eval
  };
}

}  // namespace tessera::app

#include "commands.h"

namespace tessera::app {

std::vector<Command> all_commands() {
  return {
      // encode, decode, count
      encode_command(),
      decode_command(),
      count_command(),

      // dump, compare
      dump_command(),
      compare_command(),

      score_command(),

      // eval
      eval_command(),
      merge_command(),
  };
}

}  // namespace tessera::app

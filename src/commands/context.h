// What every command gets from the program that runs it, and gives back.
#pragma once

#include <cstdint>
#include <string>

#include "base/color.h"
#include "base/context.h"
#include "base/outputs.h"

namespace tessera {

namespace shards {
class Communicator;
}

// What a command returns: the JSON object that --json prints. It is empty for a command that lists rows, and
// in a process that leaves the result to `merge` or to another rank.
using Summary = std::string;

struct CommandContext : Context {
  ColorChoice color = ColorChoice::never;
  shards::Communicator* communicator = nullptr;  // the ranks of tessera-mpi
  std::uint64_t options_hash = 0;                // of the options that can change the result
  MemoryFiles* memory = nullptr;  // for the command's Outputs. Python takes standard output there

  // mpirun hands its ranks a terminal wherever the output goes, so there a terminal says nothing.
  bool trusts_terminal() const { return communicator == nullptr; }
};

}  // namespace tessera

// What every command gets from the program that runs it.
#pragma once

#include "base/color.h"
#include "base/context.h"

namespace tessera {

namespace shards {
class Communicator;
}

struct CommandContext : Context {
  ColorChoice color = ColorChoice::never;
  shards::Communicator* communicator = nullptr;  // the ranks of tessera-mpi

  // mpirun hands its ranks a terminal wherever the output goes, so there a terminal says nothing.
  bool trusts_terminal() const { return communicator == nullptr; }
};

}  // namespace tessera

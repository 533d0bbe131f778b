// What every job gets from the program that runs it.
#pragma once

#include <cstdint>

#include "base/progress.h"
#include "base/threads.h"

namespace tessera {

namespace cluster {
class Team;
}

enum class ColorChoice : std::uint8_t { never, on_terminal, always };

struct JobContext {
  ThreadPool& pool;
  Progress& progress;
  ColorChoice color = ColorChoice::never;
  cluster::Team* team = nullptr;  // the ranks of tessera-mpi
};

}  // namespace tessera

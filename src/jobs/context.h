// What every job gets from the program that runs it.
#pragma once

#include "base/color.h"
#include "base/progress.h"
#include "base/threads.h"

namespace tessera {

namespace cluster {
class Team;
}

struct JobContext {
  ThreadPool& pool;
  Progress& progress;
  ColorChoice color = ColorChoice::never;
  cluster::Team* team = nullptr;  // the ranks of tessera-mpi
};

}  // namespace tessera

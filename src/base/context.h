// What an engine gets from its front end: threads to work on, and where to report.
#pragma once

#include "base/log.h"
#include "base/progress.h"
#include "base/threads.h"

namespace tessera {

struct Context {
  ThreadPool& pool;
  Progress& progress;
  Log& log;
};

}  // namespace tessera

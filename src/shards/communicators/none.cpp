// `tessera` works alone, and so needs no MPI.
#include "shards/communicator.h"

namespace tessera::shards {

std::unique_ptr<Communicator> connect_ranks(Log&) { return nullptr; }

}  // namespace tessera::shards

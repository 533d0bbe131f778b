// `tessera` works alone, and so needs no MPI.
#include "cluster/team.h"

namespace tessera::cluster {

std::unique_ptr<Team> join_team() { return nullptr; }

}  // namespace tessera::cluster

// Carries out a plan: its slices are fetched and rendered on all threads, and written in order.
#pragma once

#include <string>

#include "base/context.h"
#include "pack/byte_store.h"
#include "pack/destination.h"
#include "pack/plan.h"
#include "pack/settings.h"

namespace tessera::pack {

// A temporary file may lie beside `output`.
void gather(ByteStore& store, const Plan& plan, Destinations& destinations, const MemoryBudget& memory,
            const std::string& output, const Context& context);

}  // namespace tessera::pack

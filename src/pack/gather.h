// Carries out a plan: its slices are fetched and rendered on all threads, and written in order.
#pragma once

#include <memory>
#include <string>

#include "base/context.h"
#include "pack/byte_store.h"
#include "pack/destination.h"
#include "pack/plan.h"
#include "pack/settings.h"

namespace tessera::pack {

// The store is given up as soon as it is not needed, and its temporary file with it. Another may lie beside
// `output`.
void gather(std::unique_ptr<ByteStore> store, Plan& plan, Destinations& destinations,
            const MemoryBudget& memory, const std::string& output, const Context& context);

}  // namespace tessera::pack

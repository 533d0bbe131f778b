// Entries of a vocabulary, in each of the four views.
#pragma once

#include <span>

#include "views/format.h"
#include "views/view.h"

namespace tessera::views {

void write_vocabulary(Format format, std::span<const TokenId> ids, const ViewSetup& setup);

}  // namespace tessera::views

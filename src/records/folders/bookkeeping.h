// What the programs that write datasets leave beside the data.
#pragma once

#include "records/folders/listing.h"

namespace tessera {

// The folder's files without the card, the licence, the loading script, markers and caches.
FolderFiles without_bookkeeping(const Folder& folder);

// Fails for Delta, Iceberg and Hudi, whose folders also hold the rows that have been deleted.
void refuse_versioned_table(const Folder& folder);

// Whether `load_dataset` has built the file in its own cache, where it is named DATASET-SPLIT.arrow.
bool is_in_datasets_cache(const Folder& folder, const FolderFile& file);

}  // namespace tessera

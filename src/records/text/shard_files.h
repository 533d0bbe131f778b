// Sharing a corpus out among runs that know nothing of each other.
#pragma once

#include <vector>

#include "records/corpus.h"

namespace tessera {

// Of the files of `whole`, the contiguous part that its options' shard is to read, balanced by stored bytes.
// Plain files are cut between documents. Files that are compressed, UTF-16, a JSON array or a single document
// go whole to one shard.
std::vector<CorpusFile> files_of_shard(const Corpus& whole);

}  // namespace tessera

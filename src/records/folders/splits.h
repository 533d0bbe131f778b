// The splits of a dataset whose card does not list them, by the rules of Hugging Face's `datasets`.
#pragma once

#include <map>
#include <string>

#include "records/folders/listing.h"

namespace tessera {

struct Splits {
  std::map<std::string, FolderFiles> named;
  FolderFiles unnamed;  // `datasets` drops these
};

// A file named like train-00000-of-00004.parquet whose set is not whole, or null.
const FolderFile* with_missing_shards(const FolderFiles& files);

// `files` lie under `data_dir`. Where none is named for a split, all are "train".
Splits splits_by_name(const Folder& folder, const std::string& data_dir, const FolderFiles& files);

}  // namespace tessera

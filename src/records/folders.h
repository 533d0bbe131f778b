// Which files of a folder are its data.
#pragma once

#include <string>
#include <vector>

#include "records/corpus.h"

namespace tessera {

struct FolderFiles {
  std::vector<std::string> paths;
  bool are_tables = false;
};

// The files that the options choose, recursively and in byte order of path. Where some are Parquet or Arrow,
// those alone.
FolderFiles files_of_folder(const std::string& folder, const InputOptions& options,
                            std::vector<std::string>& warnings);

// Looks at the name, and at the first bytes of a regular file.
bool is_table_file(const std::string& path);

}  // namespace tessera

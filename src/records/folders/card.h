// The `configs` of a dataset's card, which say where its parts are.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "records/folders/listing.h"

namespace tessera {

struct DatasetConfig {
  struct Split {
    std::string name;
    std::vector<std::string> patterns;  // from the top of the folder
  };

  std::string data_dir;       // empty, or with a slash at its end
  std::vector<Split> splits;  // none if the files' names are to tell
  std::string field;          // of JSON files: the list that holds the rows
};

// The config of that name, or else the default. Nothing if the folder has no card with configs.
std::optional<DatasetConfig> config_in_card(const Folder& folder, const std::optional<std::string>& name);

bool has_card_with_configs(const Folder& folder);

}  // namespace tessera

// Names for a run's unfinished files, by which a later run can tell what a killed one left.
#pragma once

#include <map>
#include <string>

#include "base/name_lock.h"

namespace tessera {

// In each folder, the names derive from the run's first output there. While any is in use, the run holds a
// lock file of the same stem. So one that exists and can be taken is a dead run's.
class HiddenNames {
 public:
  // Removes what a dead run left when it wrote `output`.
  void clear_leftovers(const std::string& output);

  // A new name in the folder of `output`. A signal that ends the process removes the file.
  std::string next(const std::string& output);

 private:
  struct Folder {
    std::string stem;
    bool is_claimed = false;
  };

  Folder& folder_of(const std::string& output);
  void claim(Folder& folder);

  std::map<std::string, Folder> folders_;
  NameLocks locks_;
};

}  // namespace tessera

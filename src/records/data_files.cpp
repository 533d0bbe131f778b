#include "records/data_files.h"

#include <filesystem>

#include "records/folders.h"

namespace tessera {

DataFiles data_files(const std::string& path, const FileChoice& choice, Sought sought) {
  std::error_code error;
  if (path == "-" || !std::filesystem::is_directory(path, error)) return {{path}};
  std::vector<std::string> warnings;
  FolderFiles found =
      files_of_folder(path, {.globs = choice.globs, .binary = sought == Sought::bytes}, warnings);
  return {std::move(found.paths), {}, true, found.are_tables};
}

}  // namespace tessera

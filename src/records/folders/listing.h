// The files of a folder, and the patterns that choose among them.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "records/data_files.h"

namespace tessera {

struct FolderFile {
  std::string path;  // from the top of the folder
  FileFormat format = FileFormat::text;

  std::string_view name() const { return std::string_view(path).substr(path.rfind('/') + 1); }
  std::string parent() const { return path.substr(0, path.rfind('/') + 1); }
};
using FolderFiles = std::vector<FolderFile>;

struct Folder {
  // Lists every file that is not hidden, at any depth, in byte order of path.
  explicit Folder(const std::string& path);

  bool has(std::string_view path) const {
    return std::ranges::binary_search(files, path, std::less<>(), &FolderFile::path);
  }

  std::string prefix;  // the folder's path, with a slash at its end
  FolderFiles files;
};

// Whether `pattern` matches the whole path. A component ** stands for any number of them.
bool matches_path(std::string_view pattern, std::string_view path);

// As in ripgrep and .gitignore: a pattern with no slash inside matches at any depth, one that matches a
// folder matches its files, and the last match decides.
void keep_matching(FolderFiles& files, std::span<const std::string> globs);

// Removes the first component from `path`, and returns it.
std::string_view take_component(std::string_view& path);

}  // namespace tessera

// Which files make up a tokenizer.
#include <algorithm>
#include <filesystem>
#include <string_view>

#include "tokenize/load.h"

namespace tessera {

std::vector<std::string> tokenizer_files_in(const std::string& folder) {
  constexpr std::string_view kEndings[] = {"tokenizer.json", "vocab.json", "merges.txt", "encoder.json",
                                           "vocab.bpe",      ".model",     ".tiktoken"};
  std::vector<std::string> files;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder)) {
    const std::string& path = entry.path().native();
    if (std::ranges::any_of(kEndings, [&](std::string_view ending) { return path.ends_with(ending); }))
      files.push_back(path);
  }
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> TokenizerOptions::files() const {
  std::error_code no_such_folder;
  std::vector<std::string> paths{name};
  if (std::filesystem::is_directory(name, no_such_folder)) paths = tokenizer_files_in(name);
  paths.insert(paths.end(), {dict, labels});
  return paths;
}

}  // namespace tessera

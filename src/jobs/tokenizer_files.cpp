#include "jobs/tokenizer_files.h"

#include <algorithm>
#include <filesystem>
#include <string_view>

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

}  // namespace tessera

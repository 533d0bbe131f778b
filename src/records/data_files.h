// The files that a path stands for, for readers of text and of token ids alike.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tessera {

// Which of a folder's files are wanted.
struct FileChoice {
  std::vector<std::string> globs;
  std::optional<std::string> split;
  std::optional<std::string> config;

  bool empty() const { return globs.empty() && !split && !config; }
};

// What the reader is after, which decides whether a folder is a dataset, and which of its files are data.
enum class Sought : std::uint8_t {
  documents,  // text, JSON records or tables
  records,    // the same, where an option has said that there are records, so that CSV counts too
  lines,      // plain text, whatever a file is called
  bytes,      // every file as it is
  ids,        // token files. Their manifests are left out, and their indexes are not
};

struct DataFiles {
  std::vector<std::string> paths;
  std::vector<std::string> left_out;  // of a dataset: its card, its bookkeeping and its other parts
  bool is_folder = false;
  bool is_dataset = false;
};

// A folder, or the name of a dataset in the Hugging Face cache, gives its data files in order, each once.
// Where that takes a choice that has not been made, the error lists what there is. Any other path gives
// itself, whether it exists or not.
DataFiles data_files(const std::string& path, const FileChoice& choice, Sought sought);

}  // namespace tessera

// The files that a path stands for, for readers of text and of token ids alike.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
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
  documents,  // text or records
  records,    // in any format
  json,       // records, and these rather than others
  csv,        // likewise
  bytes,      // every file as it is
  ids,        // token files. Their manifests are left out, and their indexes are not
};

enum class FileFormat : std::uint8_t { text, json, csv, parquet, arrow, ids };

struct DataFiles {
  std::vector<std::string> paths;
  std::vector<FileFormat> formats;    // for each path of a folder
  std::vector<std::string> left_out;  // of a dataset: its card, its bookkeeping and its other parts
  std::vector<std::string> warnings;
  bool is_folder = false;
  bool is_dataset = false;
};

// A folder, or the name of a dataset in the Hugging Face cache, gives its data files in order, each once.
// Where that takes a choice that has not been made, the error lists what there is. Any other path gives
// itself, whether it exists or not. `field` is one by which a record is known.
DataFiles data_files(const std::string& path, const FileChoice& choice, Sought sought,
                     std::string_view field = "text");

// These two are for when all paths have been looked at. Without a folder among them, a split or a config is
// an error, and patterns get the warning that is returned.
std::optional<std::string> check_choice_without_folder(const FileChoice& choice);

// `path` is the first of those that gave no file.
void refuse_unmatched_globs(const std::string& path, const FileChoice& choice);

}  // namespace tessera

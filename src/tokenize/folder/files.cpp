#include "tokenize/folder/files.h"

#include <algorithm>

#include "base/output_path.h"
#include "hub/hub_cache.h"
#include "tensor/gguf.h"
#include "tokenize/folder/side_files.h"
#include "tokenize/load.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

bool holds_vocabulary_or_merges(std::string_view path) {
  const auto is_of_pair = [&](VocabAndMerges pair) {
    return path.ends_with(pair.vocab) || path.ends_with(pair.merges);
  };
  return path.ends_with(kTokenizerJson) || path.ends_with(kTekkenJson) || path.ends_with(kVocabTxt) ||
         path.ends_with(kSentencePieceEnding) || path.ends_with(kRankFileEnding) ||
         std::ranges::any_of(kVocabAndMerges, is_of_pair);
}

}  // namespace

std::optional<fs::path> folder_of_tokenizer(const fs::path& path) {
  std::error_code absent;
  if (fs::is_directory(path, absent)) return path;
  if (path.filename() == kTokenizerJson && path_exists(path)) return path.parent_path();
  return std::nullopt;
}

std::vector<std::string> tokenizer_files_in(const std::string& folder) {
  if (is_gguf_file(folder)) return {folder};
  std::vector<std::string> files;
  with_file_errors([&] {
    for (const fs::path& path : fs::directory_iterator(folder)) {
      if (holds_vocabulary_or_merges(path.native())) files.push_back(path);
    }
  });
  std::ranges::sort(files);
  return files;
}

std::vector<std::string> files_of_tokenizer(const std::string& name) {
  if (is_builtin_tokenizer(name)) return {};
  const fs::path path = resolve_model_path(name);
  const std::optional<fs::path> folder = folder_of_tokenizer(path);
  if (!folder) return {path};
  std::vector<std::string> files = folder == path ? tokenizer_files_in(path) : std::vector<std::string>{path};
  for (const std::string_view side_file : kSideFiles) {
    if (path_exists(*folder / side_file)) files.push_back(*folder / side_file);
  }
  return files;
}

std::vector<std::string> TokenizerOptions::files() const {
  std::vector<std::string> paths;
  try {
    paths = files_of_tokenizer(name);
  } catch (const Error&) {
    paths.clear();  // load_tokenizer() has better advice on a name that leads nowhere
  }
  paths.insert(paths.end(), {dict, labels});
  return paths;
}

}  // namespace tessera

#include "tokenize/formats/files.h"

#include <algorithm>

#include "hub/hub_cache.h"
#include "tokenize/load.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

bool holds_vocabulary_or_merges(std::string_view path) {
  const auto is_of_pair = [&](VocabAndMerges pair) {
    return path.ends_with(pair.vocab) || path.ends_with(pair.merges);
  };
  return path.ends_with(kTokenizerJson) || path.ends_with(kSentencePieceEnding) ||
         path.ends_with(kRankFileEnding) || std::ranges::any_of(kVocabAndMerges, is_of_pair);
}

}  // namespace

std::vector<std::string> tokenizer_files_in(const std::string& folder) {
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
  std::error_code absent;
  const bool is_folder = fs::is_directory(path, absent);
  std::vector<std::string> files = is_folder ? tokenizer_files_in(path) : std::vector<std::string>{path};
  if (!is_folder && path.filename() != kTokenizerJson) return files;
  for (const std::string_view declarations : kDeclarationFiles) {
    const fs::path beside = (is_folder ? path : path.parent_path()) / declarations;
    if (fs::exists(beside, absent)) files.push_back(beside);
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

#include "records/folders.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <set>

#include "base/json.h"
#include "records/json/json_record.h"
#include "streams/unpack.h"
#include "tables/table.h"

namespace tessera {
namespace {

using FolderId = std::pair<dev_t, ino_t>;

// The files that `save_to_disk` has listed, if it wrote this folder. The others there are caches.
std::optional<std::vector<std::string>> files_of_saved_dataset(const std::string& prefix) {
  const std::string path = prefix + "state.json";
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const MappedFile file(path);
  if (file.bytes().find("\"_data_files\"") == std::string_view::npos) return std::nullopt;
  return read_json_file(path, [&](const Json& state) {
    std::vector<std::string> paths;
    for (const Json& listed : state.at("_data_files"))
      paths.push_back(prefix + listed.at("filename").get<std::string>());
    return paths;
  });
}

// Links are followed, as a Hugging Face cache consists of them, except back into a folder that we are in.
void list_folder(const std::string& prefix, std::vector<FolderId> ancestors, bool knows_datasets,
                 std::vector<std::string>& paths) {
  struct stat status {};
  if (stat(prefix.c_str(), &status) != 0) fail_errno(prefix, "open");
  const FolderId id(status.st_dev, status.st_ino);
  if (std::ranges::find(ancestors, id) != ancestors.end()) return;
  ancestors.push_back(id);
  if (const auto listed = knows_datasets ? files_of_saved_dataset(prefix) : std::nullopt) {
    paths.insert(paths.end(), listed->begin(), listed->end());
    return;
  }
  const auto close = [](DIR* opened) { closedir(opened); };
  const std::unique_ptr<DIR, decltype(close)> listing(opendir(prefix.c_str()), close);
  if (!listing) fail_errno(prefix, "list");
  while (const dirent* entry = (errno = 0, readdir(listing.get()))) {
    if (entry->d_name[0] == '.') continue;
    std::string path = prefix + entry->d_name;
    status.st_mode = S_IFREG;
    if (entry->d_type != DT_REG && stat(path.c_str(), &status) != 0) fail_errno(path, "open");
    if (S_ISDIR(status.st_mode)) list_folder(path + '/', ancestors, knows_datasets, paths);
    if (S_ISREG(status.st_mode)) paths.push_back(std::move(path));
  }
  if (errno != 0) fail_errno(prefix, "list");
}

// Whether `pattern` matches `path` or a folder that it lies in. A component ** stands for any number of them.
bool matches_from_start(std::string_view pattern, std::string_view path) {
  if (pattern.empty() || path.empty()) return pattern.empty();
  const auto first = [](std::string_view text) { return std::string(text.substr(0, text.find('/'))); };
  const auto rest = [&](std::string_view text) {
    return text.substr(std::min(first(text).size() + 1, text.size()));
  };
  if (first(pattern) == "**")
    return matches_from_start(rest(pattern), path) || matches_from_start(pattern, rest(path));
  return fnmatch(first(pattern).c_str(), first(path).c_str(), 0) == 0 &&
         matches_from_start(rest(pattern), rest(path));
}

// As in ripgrep and .gitignore: a pattern with no slash inside matches at any depth, and the last match
// decides.
bool is_chosen(std::string_view path, const std::vector<std::string>& globs) {
  bool chosen = std::ranges::all_of(globs, [](const std::string& glob) { return glob.starts_with('!'); });
  for (const std::string& glob : globs) {
    std::string pattern = glob.substr(glob.starts_with('!') ? 1 : 0);
    if (pattern.find('/') >= pattern.size() - 1) pattern.insert(0, "**/");
    if (pattern.starts_with('/') || pattern.starts_with("./")) pattern.erase(0, pattern.find('/') + 1);
    if (matches_from_start(pattern, path)) chosen = !glob.starts_with('!');
  }
  return chosen;
}

// The words by which `datasets` knows a file's split.
std::vector<std::string> splits_among(std::span<const std::string> paths, std::size_t prefix_size) {
  const std::set<std::string> known = {"train", "training", "validation", "valid", "val",
                                       "dev",   "test",     "testing",    "eval"};
  std::set<std::string> found;
  for (const std::string& path : paths) {
    std::string word;
    std::string last;
    for (const char c : path.substr(prefix_size) + '/') {
      if (std::isalpha(static_cast<unsigned char>(c)) != 0) {
        word += c;
        continue;
      }
      if (known.contains(word)) last = word;
      word.clear();
    }
    if (!last.empty()) found.insert(last);
  }
  return {found.begin(), found.end()};
}

bool has_records_name(const std::string& path) {
  const std::string extension = content_extension(path);
  return extension == ".jsonl" || extension == ".ndjson" || extension == ".csv" || extension == ".tsv";
}

// Opening each of a million text files twice would be slow, so a file that has an extension is taken at its
// word.
bool keep_tables(std::vector<std::string>& paths, const std::string& prefix,
                 std::vector<std::string>& warnings) {
  std::vector<std::string> tables;
  for (const std::string& path : paths) {
    if (has_table_name(path) || (content_extension(path).empty() && is_table_file(path)))
      tables.push_back(path);
  }
  const auto records = std::ranges::find_if(paths, has_records_name);
  if (tables.empty()) {
    if (records != paths.end() && std::ranges::binary_search(paths, prefix + "README.md")) {
      warnings.push_back(
          fmt::format("{}README.md: it is read as a document beside the records; to leave it out, add {}",
                      prefix, setting("glob", "'!README.md'")));
    }
    return false;
  }
  if (records != paths.end()) {
    warnings.push_back(
        fmt::format("{}: left out, since the folder has Parquet or Arrow files; choose files with {}",
                    *records, setting("glob")));
  }
  if (const std::vector<std::string> splits = splits_among(tables, prefix.size()); splits.size() > 1) {
    warnings.push_back(fmt::format("{}: the splits {} are read together; choose one, as with {}", prefix,
                                   listed_names(splits), setting("glob", "'*train*'")));
  }
  paths = std::move(tables);
  return true;
}

}  // namespace

FolderFiles files_of_folder(const std::string& folder, const InputOptions& options,
                            std::vector<std::string>& warnings) {
  const std::string prefix = folder.ends_with('/') ? folder : folder + '/';
  std::vector<std::string> paths;
  list_folder(prefix, {}, !options.binary, paths);
  if (paths.empty()) warnings.push_back(folder + ": the folder has no files, or only hidden ones");
  std::ranges::sort(paths);
  const auto is_left_out = [&](std::string_view path) {
    return !is_chosen(path.substr(prefix.size()), options.globs);
  };
  if (!options.globs.empty()) std::erase_if(paths, is_left_out);
  const bool are_tables = !options.binary && keep_tables(paths, prefix, warnings);
  return {std::move(paths), are_tables};
}

bool is_table_file(const std::string& path) {
  if (has_table_name(path)) return true;
  const auto file = std::make_shared<InputFile>(path);
  if (!file->size()) return false;
  FileStream stream(file, {});
  return starts_table(stream);
}

}  // namespace tessera

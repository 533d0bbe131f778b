#include "records/corpus.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/input_file.h"
#include "streams/unpack.h"

namespace tessera {
namespace {

void check_input_options(const InputOptions& options) {
  if (options.text && !options.paths.empty())
    fail_usage("{} and files were both given; give one of them", setting("text"));
  if (options.lines + options.separator.has_value() + (options.jsonl || options.field) > 1) {
    fail_usage("{}, {} and {} (or {}) each say what a document is; give one of them", setting("lines"),
               setting("separator"), setting("jsonl"), setting("field"));
  }
  if (options.separator == "")
    fail_usage("{} is empty; give the text that lies between documents", setting("separator"));
  if (options.binary && options.invalid_utf8 != InvalidUtf8::keep)
    fail_usage("{} keeps every byte, and {} would not; give one of them", setting("binary"),
               setting("invalid_utf8"));
}

Layout layout_of(std::string_view path, const InputOptions& options) {
  if (options.lines) return Layout::lines;
  if (options.separator) return Layout::separated;
  if (options.jsonl || options.field) return Layout::json;
  const std::string extension = options.binary ? "" : content_extension(path);
  return extension == ".jsonl" || extension == ".ndjson" || extension == ".json" ? Layout::json
                                                                                 : Layout::whole;
}

struct stat status_of(const std::string& path) {
  struct stat status {};
  if ((path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0) {
    fail_errno(input_name(path), "open");
  }
  return status;
}

using FolderId = std::pair<dev_t, ino_t>;

// Links are followed, as a Hugging Face cache consists of them, except back into a folder that we are in.
void list_folder(const std::string& folder, std::vector<FolderId> ancestors,
                 std::vector<std::string>& paths) {
  const struct stat status = status_of(folder);
  const FolderId id(status.st_dev, status.st_ino);
  if (std::find(ancestors.begin(), ancestors.end(), id) != ancestors.end()) return;
  ancestors.push_back(id);

  const auto close = [](DIR* opened) { closedir(opened); };
  const std::unique_ptr<DIR, decltype(close)> listing(opendir(folder.c_str()), close);
  if (!listing) fail_errno(folder, "list");
  const std::string prefix = folder.ends_with('/') ? folder : folder + '/';
  while (const dirent* entry = (errno = 0, readdir(listing.get()))) {
    if (entry->d_name[0] == '.') continue;
    std::string path = prefix + entry->d_name;
    const mode_t mode = entry->d_type == DT_REG ? S_IFREG : status_of(path).st_mode;
    if (S_ISDIR(mode)) list_folder(path, ancestors, paths);
    if (S_ISREG(mode)) paths.push_back(std::move(path));
  }
  if (errno != 0) fail_errno(folder, "list");
}

std::vector<std::string> expand_folders(const std::vector<std::string>& given,
                                        std::vector<std::string>& warnings) {
  std::vector<std::string> paths;
  for (const std::string& path : given) {
    if (path == "-" || !S_ISDIR(status_of(path).st_mode)) {
      paths.push_back(path);
      continue;
    }
    const std::size_t before = paths.size();
    list_folder(path, {}, paths);
    std::sort(paths.begin() + before, paths.end());
    if (paths.size() == before) warnings.push_back(path + ": the folder has no files, or only hidden ones");
  }
  return paths;
}

CorpusFile describe(const std::string& path, const InputOptions& options) {
  CorpusFile file{path, input_name(path), layout_of(path, options)};
  if (const struct stat status = status_of(path); S_ISREG(status.st_mode)) file.size = status.st_size;
  return file;
}

}  // namespace

Corpus::Corpus(InputOptions options, ThreadPool* pool) : options_(std::move(options)) {
  check_input_options(options_);
  if (options_.text) {
    if (options_.shard.index == 0)
      files_.push_back({"", setting("text"), layout_of("", options_), options_.text->size()});
    return;
  }
  paths_ = options_.paths.empty() ? std::vector<std::string>{"-"} : expand_folders(options_.paths, warnings_);
  files_.resize(paths_.size());

  constexpr std::size_t kFilesAtOnce = 512;
  ThreadPool alone(1);
  const auto describe_some = [&](std::size_t group, std::size_t) {
    const std::size_t end = std::min(files_.size(), (group + 1) * kFilesAtOnce);
    for (std::size_t i = group * kFilesAtOnce; i < end; ++i) files_[i] = describe(paths_[i], options_);
  };
  (pool != nullptr ? *pool : alone)
      .for_each((files_.size() + kFilesAtOnce - 1) / kFilesAtOnce, describe_some);
  if (options_.shard.count > 1) keep_shard();
}

std::string_view Corpus::delimiter(Layout layout) const {
  if (layout == Layout::separated && options_.separator) return *options_.separator;
  return layout == Layout::whole ? "" : "\n";
}

std::uint64_t Corpus::stored_bytes() const {
  std::uint64_t total = 0;
  for (const CorpusFile& file : files_) {
    if (!file.size) return 0;
    total += file.end.value_or(*file.size) - file.begin;
  }
  return total;
}

}  // namespace tessera

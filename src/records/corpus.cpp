#include "records/corpus.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/input_file.h"
#include "records/folders.h"
#include "streams/unpack.h"

namespace tessera {
namespace {

void check_input_options(const InputOptions& options) {
  if (options.text && !options.paths.empty())
    fail_usage("{} and files were both given; give one of them", setting("text"));
  if (options.lines + options.separator.has_value() + (options.jsonl || options.csv || options.field) > 1 ||
      (options.jsonl && options.csv)) {
    fail_usage("{}, {}, {} and {} (or {}) each say what a document is; give one of them", setting("lines"),
               setting("separator"), setting("csv"), setting("jsonl"), setting("field"));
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
  if (options.jsonl || options.csv) return options.csv ? Layout::csv : Layout::json;
  const std::string extension = options.binary ? "" : content_extension(path);
  if (options.field) return extension == ".csv" || extension == ".tsv" ? Layout::csv : Layout::json;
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

// Of a file in a folder, it is known by now whether it is a table.
CorpusFile describe(const std::string& path, std::optional<bool> is_table, const InputOptions& options) {
  CorpusFile file{path, input_name(path), layout_of(path, options)};
  const struct stat status = status_of(path);
  if (!S_ISREG(status.st_mode)) return file;
  file.size = status.st_size;
  if (is_table ? *is_table : !options.binary && is_table_file(path)) file.layout = Layout::table;
  return file;
}

}  // namespace

Corpus::Corpus(InputOptions options, ThreadPool* pool) : options_(std::move(options)) {
  check_input_options(options_);
  const auto is_folder = [](const std::string& path) {
    return path != "-" && S_ISDIR(status_of(path).st_mode);
  };
  if (!options_.globs.empty() && std::ranges::none_of(options_.paths, is_folder)) {
    warnings_.push_back(
        fmt::format("{} chooses only among the files of a folder, so all input is read; name the folder",
                    setting("glob")));
  }
  if (options_.texts) {
    std::uint64_t bytes = 0;
    for (const std::string_view text : *options_.texts) bytes += text.size();
    if (options_.shard.index == 0) files_.push_back({"", "texts", Layout::memory, bytes});
    return;
  }
  if (options_.text) {
    if (options_.shard.index == 0)
      files_.push_back({"", setting("text"), layout_of("", options_), options_.text->size()});
    return;
  }
  std::vector<std::optional<bool>> is_table;
  for (const std::string& path : options_.paths.empty() ? std::vector<std::string>{"-"} : options_.paths) {
    if (!is_folder(path)) {
      paths_.push_back(path);
      is_table.emplace_back();
      continue;
    }
    FolderFiles found = files_of_folder(path, options_, warnings_);
    std::ranges::move(found.paths, std::back_inserter(paths_));
    is_table.resize(paths_.size(), found.are_tables);
  }
  if (paths_.empty() && !options_.globs.empty()) {
    fail("{}: no file matches {}; a pattern with a slash begins inside the folder", options_.paths.front(),
         setting("glob"));
  }
  files_.resize(paths_.size());

  constexpr std::size_t kFilesAtOnce = 512;
  ThreadPool alone(1);
  const auto describe_some = [&](std::size_t group, std::size_t) {
    const std::size_t end = std::min(files_.size(), (group + 1) * kFilesAtOnce);
    for (std::size_t i = group * kFilesAtOnce; i < end; ++i)
      files_[i] = describe(paths_[i], is_table[i], options_);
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

#include "records/corpus.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/input_file.h"
#include "records/folders/formats.h"
#include "records/text/misreading.h"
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
  if (options.quoting && (options.lines || options.separator || options.jsonl))
    fail_usage("{} is for CSV and TSV; drop it, or give {}", setting("quoting"), setting("csv"));
  if (options.separator == "")
    fail_usage("{} is empty; give the text that lies between documents", setting("separator"));
  if (options.binary && options.invalid_utf8 != InvalidUtf8::keep)
    fail_usage("{} keeps every byte, and {} would not; give one of them", setting("binary"),
               setting("invalid_utf8"));
}

Sought sought_by(const InputOptions& options) {
  if (options.jsonl) return Sought::json;
  if (options.csv || options.quoting) return Sought::csv;
  if (options.field) return Sought::records;
  return options.binary ? Sought::bytes : Sought::documents;
}

FileFormat format_of_named_file(std::string_view path, const InputOptions& options) {
  if (options.binary && !options.field) return FileFormat::text;
  if (has_csv_name(path)) return FileFormat::csv;
  return has_json_name(path) ? FileFormat::json : FileFormat::text;
}

Layout layout_of(FileFormat format, const InputOptions& options) {
  if (!options.binary && (format == FileFormat::parquet || format == FileFormat::arrow)) return Layout::table;
  if (options.lines) return Layout::lines;
  if (options.separator) return Layout::separated;
  if (options.jsonl || options.csv) return options.csv ? Layout::csv : Layout::json;
  if (options.binary && sought_by(options) == Sought::bytes) return Layout::whole;
  if (format != FileFormat::text) return format == FileFormat::csv ? Layout::csv : Layout::json;
  if (options.quoting) return Layout::csv;
  return options.field ? Layout::json : Layout::whole;
}

struct stat status_of(const std::string& path) {
  struct stat status {};
  if ((path == "-" ? fstat(STDIN_FILENO, &status) : stat(path.c_str(), &status)) != 0) {
    fail_errno(input_name(path), "open");
  }
  return status;
}

// Of a file in a folder, it is known by now whether it is a table.
void describe(CorpusFile& file, bool is_named, const InputOptions& options) {
  const struct stat status = status_of(file.path);
  if (!S_ISREG(status.st_mode)) return;
  file.size = status.st_size;
  if (is_named && !options.binary && is_table_file(file.path)) file.layout = Layout::table;
}

}  // namespace

Corpus::Corpus(InputOptions options, ThreadPool* pool) : options_(std::move(options)) {
  check_input_options(options_);
  bool has_folder = false;
  std::vector<bool> is_named;
  if (!options_.texts && !options_.text) {
    for (const std::string& path : options_.paths.empty() ? std::vector<std::string>{"-"} : options_.paths) {
      const bool is_folder = add_files_of(path);
      is_named.resize(files_.size(), !is_folder);
      has_folder |= is_folder;
    }
  }
  if (const auto warning = has_folder ? std::nullopt : check_choice_without_folder(options_.choice))
    warnings_.push_back(*warning);
  if (options_.texts) {
    std::uint64_t bytes = 0;
    for (const std::string_view text : *options_.texts) bytes += text.size();
    if (options_.shard.index == 0)
      files_.push_back({"", options_.jsonl ? "conversations" : "texts", Layout::memory, bytes});
    return;
  }
  if (options_.text) {
    if (options_.shard.index == 0)
      files_.push_back({"", setting("text"), layout_of(FileFormat::text, options_), options_.text->size()});
    return;
  }
  if (has_folder && paths_.empty()) refuse_unmatched_globs(options_.paths.front(), options_.choice);

  constexpr std::size_t kFilesAtOnce = 512;
  ThreadPool alone(1);
  const auto describe_some = [&](std::size_t group, std::size_t) {
    const std::size_t end = std::min(files_.size(), (group + 1) * kFilesAtOnce);
    for (std::size_t i = group * kFilesAtOnce; i < end; ++i) describe(files_[i], is_named[i], options_);
  };
  (pool != nullptr ? *pool : alone)
      .for_each((files_.size() + kFilesAtOnce - 1) / kFilesAtOnce, describe_some);
  if (options_.shard.count > 1) keep_shard();
}

// Returns whether it is a folder.
bool Corpus::add_files_of(const std::string& path) {
  DataFiles found = data_files(path, options_.choice, sought_by(options_), options_.field.value_or("text"));
  if (!found.is_folder) found.formats = {format_of_named_file(path, options_)};
  const bool is_mixed = found.is_folder && !found.is_dataset;
  const std::size_t first = files_.size();
  for (std::size_t i = 0; i < found.paths.size(); ++i) {
    const std::string& file = found.paths[i];
    // A token file that has its manifest beside it is no odd file, but the output of an earlier run.
    const bool is_output =
        is_mixed && i + 1 < found.paths.size() && found.paths[i + 1].ends_with(".manifest.json");
    files_.push_back({.path = file,
                      .name = input_name(file),
                      .layout = layout_of(found.formats[i], options_),
                      .may_be_odd = is_mixed && !is_output});
  }
  if (is_mixed && !options_.binary) refuse_misread_folder(std::span(files_).subspan(first));
  std::ranges::move(found.paths, std::back_inserter(paths_));
  std::ranges::move(found.warnings, std::back_inserter(warnings_));
  std::ranges::move(found.left_out, std::back_inserter(left_out_));
  return found.is_folder;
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

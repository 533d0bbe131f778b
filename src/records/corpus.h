// Which text to read, and what a document is.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/shard.h"
#include "base/threads.h"
#include "chat/chat.h"
#include "records/csv.h"
#include "records/data_files.h"

namespace tessera {

enum class InvalidUtf8 : std::uint8_t { keep, replace, error };
enum class BadRecords : std::uint8_t { error, skip };

struct InputOptions {
  std::vector<std::string> paths;  // files and folders; none, or "-", is standard input
  std::optional<std::string> text;
  // Documents in memory, in place of the two above. They are taken as they are, and must outlive the reading.
  // With `jsonl`, each is a JSON record.
  std::optional<std::span<const std::string_view>> texts;
  FileChoice choice;

  bool lines = false;
  std::optional<std::string> separator;
  bool jsonl = false;
  bool csv = false;
  std::optional<tessera::csv::Quoting>
      quoting;  // without it, a table that is not plainly RFC 4180 is an error
  std::optional<std::string> field;
  std::vector<std::string> keep;  // fields that go with each document

  bool strip = false;
  bool binary = false;
  InvalidUtf8 invalid_utf8 = InvalidUtf8::keep;
  BadRecords bad_records = BadRecords::error;
  chat::Options chat;

  // With its ids and its output, a chunk of this size stays in a core's L2 cache.
  std::uint64_t chunk_bytes = 128 << 10;
  Shard shard;
};

// How a file holds its documents.
enum class Layout : std::uint8_t { whole, lines, separated, json, csv, table, memory };

struct CorpusFile {
  std::string path;
  std::string name;  // for messages
  Layout layout = Layout::whole;
  std::optional<std::uint64_t> size;  // unknown for pipes

  // A shard may have only some of a file's bytes.
  std::uint64_t begin = 0;
  std::optional<std::uint64_t> end;

  bool may_be_odd = false;  // it is one among the files of a folder that is no dataset
};

// The files that the options name. Making one checks the options and that the files exist, and reads no text.
class Corpus {
 public:
  // With a pool, a great many files are looked at on all threads.
  explicit Corpus(InputOptions options, ThreadPool* pool = nullptr);

  const InputOptions& options() const { return options_; }

  // This shard's files, in order. A given text counts as one, and so do all the texts in memory.
  const std::vector<CorpusFile>& files() const { return files_; }

  // Every shard's files, which no output may replace.
  const std::vector<std::string>& paths() const { return paths_; }

  // What ends a document in a file of this layout; nothing for `whole`.
  std::string_view delimiter(Layout layout) const;

  // The bytes to read as they are stored, or 0 if that is unknown.
  std::uint64_t stored_bytes() const;

  // The files of datasets that are not read.
  const std::vector<std::string>& left_out() const { return left_out_; }

  // What whoever reads the corpus should be told.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  bool add_files_of(const std::string& path);
  void keep_shard();

  InputOptions options_;
  std::vector<CorpusFile> files_;
  std::vector<std::string> paths_;
  std::vector<std::string> left_out_;
  std::vector<std::string> warnings_;
};

}  // namespace tessera

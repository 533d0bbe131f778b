// --per-document for `encode` and `count`, and what its rows say of a document's origin in every command.
#pragma once

#include <span>
#include <string>

#include "base/output_file.h"
#include "corpus/token_batch.h"
#include "records/corpus.h"

namespace tessera {

// Refuses --keep where `is_used` is false, or where it has a name twice or one of `own_names`.
void check_kept_names(const InputOptions& input, bool is_used, std::vector<std::string> own_names);

// The members `"path":"a.jsonl","line":7` of a row, and then those that were kept.
std::string origin_of(std::string_view path, std::uint64_t line, std::string_view kept);

// Makes rows that lack their beginning, where `doc` and `start` stand. Those depend on all earlier shards.
class DocumentRows {
 public:
  explicit DocumentRows(const Corpus& corpus) : corpus_(corpus) {}

  // A line for each document that ends in `batch`, which must have been tokenized with `lines`.
  std::string of(const TokenBatch& batch);

 private:
  const Corpus& corpus_;
  std::string origin_;  // these two are of the document that is open
  Totals totals_;
};

class PerDocumentFile {
 public:
  PerDocumentFile(OutputFile& file, bool with_start) : file_(file), with_start_(with_start) {}

  // Whole lines, from DocumentRows or from the file of a shard. They get the next numbers.
  void add(std::string_view rows);

 private:
  OutputFile& file_;
  bool with_start_;
  std::uint64_t documents_ = 0;
  std::uint64_t tokens_ = 0;
};

}  // namespace tessera

// From a chunk to the text of its documents, on any thread.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/buffer.h"
#include "corpus/token_batch.h"
#include "records/corpus.h"
#include "records/json/json_record.h"
#include "records/text/chunk.h"
#include "records/text/input_report.h"
#include "records/text/section_documents.h"

namespace tessera {

// What was wrong with a section.
struct Findings {
  std::uint64_t newlines = 0;
  std::optional<std::uint64_t> invalid_offset;
  std::uint64_t bad_records = 0;
  std::uint64_t first_bad_line = 0;
  std::string first_bad_message;
};

struct SplitChunk {
  Buffer<char> rewritten;          // text that is not in the chunk as it is: unescaped, or with U+FFFD
  std::vector<Findings> findings;  // for each section, up to the first error
};

class ChunkSplitter {
 public:
  explicit ChunkSplitter(const Corpus& corpus)
      : corpus_(corpus), options_(corpus.options()), field_(options_.field.value_or("text")) {}

  // Replaces `fragments` with those before the first error. Their text is padded.
  void split(const Chunk& chunk, SplitChunk& result, Buffer<Fragment>& fragments);

 private:
  void split_section(const Chunk& chunk, const Section& section, SplitChunk& result,
                     Buffer<Fragment>& fragments);
  std::optional<std::string_view> text_of_record(const RawDocument& record, SplitChunk& result);
  bool is_error(const Findings& findings) const;

  const Corpus& corpus_;
  const InputOptions& options_;
  std::string field_;
  JsonRecordParser records_;
};

// Tells of a chunk's findings, and throws its first error.
void report_chunk(const Chunk& chunk, const SplitChunk& result, InputReport& report);

}  // namespace tessera

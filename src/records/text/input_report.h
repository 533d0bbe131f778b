// What is wrong with the input, told in input order with its place, whichever thread found it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "records/corpus.h"
#include "records/text/chunk.h"

namespace tessera {

class InputReport {
 public:
  explicit InputReport(const Corpus& corpus) : corpus_(corpus) {}

  // Lines count from the start of the section that is being told about; these two move on to the next.
  void start_section(const Section& section);
  void end_section(std::uint64_t newlines) { lines_ += newlines; }

  // "FILE: line N".
  std::string place(std::uint64_t line);

  // These warn, or throw where the options say so.
  void invalid_utf8(std::uint64_t offset);
  void bad_records(std::uint64_t count, std::uint64_t first_line, std::string_view first_message);

  // Says how many records were skipped.
  void finish() const;

 private:
  const CorpusFile& file() const { return corpus_.files()[file_]; }

  const Corpus& corpus_;
  std::uint32_t file_ = 0;
  std::uint64_t lines_ = 0;
  std::optional<std::uint64_t> lines_before_shard_;
  bool warned_of_utf8_ = false;
  std::uint64_t skipped_ = 0;
  std::string first_skipped_;
};

}  // namespace tessera

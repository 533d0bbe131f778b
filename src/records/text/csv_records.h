// The rows of a CSV or TSV file as records, a chunk at a time.
#pragma once

#include "records/csv.h"
#include "records/format_reader.h"

namespace tessera {

class CsvRecords {
 public:
  // From the start of a file. Null if more of it is needed to find the header.
  static std::shared_ptr<const CsvRecords> from_start(std::string_view text, bool ends_file,
                                                      const CorpusFile& file, const ReaderSetup& setup);

  // The bytes up to the first record.
  std::size_t header_size() const { return header_size_; }

  // The end of the last row that no later text can change. `text` begins with a row.
  std::size_t end_of_rows(std::string_view text) const;

  // `offset` is that of `text` in the file.
  void parse(PaddedText text, std::uint64_t offset, bool starts_file, bool ends_file,
             BatchBuilder& out) const;

 private:
  void check_quotes(const csv::Row& row, std::string_view raw, csv::Flaw flaw, BatchBuilder& out) const;
  bool joins_rows(std::string_view raw) const;
  void add_row(const csv::Row& row, std::string_view where, std::span<JsonValue> values, Buffer<char>& json,
               BatchBuilder& out) const;

  csv::Dialect dialect_;
  std::size_t header_size_ = 0;
  std::size_t width_ = 0;
  std::vector<std::optional<std::size_t>> positions_;  // for each name
  std::string listed_columns_;
  bool has_space_after_delimiters_ = false;  // as the header shows
};

}  // namespace tessera

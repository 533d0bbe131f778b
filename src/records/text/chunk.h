// The text that one worker handles at a time: a part of a large file, or several small files.
#pragma once

#include "records/format_reader.h"
#include "records/json/json_framing.h"
#include "records/text/csv_records.h"

namespace tessera {

struct alignas(128) Chunk {
  // What one file has in the chunk.
  struct Section {
    std::uint32_t file = 0;
    std::size_t begin = 0;  // in `bytes`
    std::size_t end = 0;
    std::uint64_t offset = 0;  // of `begin`, in the unpacked file
    bool starts_file = true;
    bool ends_file = true;

    // Set by ChunkJoiner.
    bool starts_text = true;  // nothing of the file was parsed before it
    bool starts_document = true;
    std::string_view delimiter;
    std::shared_ptr<const CsvRecords> csv;
  };

  Buffer<char> bytes;
  std::vector<Section> sections;

  // What has yet to be loaded: a range of this file, or each section's whole file.
  std::shared_ptr<InputFile> large_file;
  bool has_small_files = false;

  // What kept the file after the last section from being read. Errors in the sections come first.
  std::exception_ptr failure;

  PaddedText text_of(const Section& section) const {
    return PaddedText(bytes).substr(section.begin, section.end - section.begin);
  }
};

// Moves the ends of chunks to where they change nothing, by passing each chunk's unfinished end on to the
// next. This is the one step of reading that must go in order, and it looks only at a chunk's last bytes.
class ChunkJoiner {
 public:
  explicit ChunkJoiner(const ReaderSetup& setup);

  // Returns false if all of the chunk has been passed on.
  bool join(Chunk& chunk);

 private:
  bool join_section(Chunk& chunk, Chunk::Section& section);
  void put_carry_in_front(Chunk& chunk, Chunk::Section& section);
  std::size_t cut_rows(std::string_view text, Chunk::Section& section);
  std::size_t cut_documents(std::span<char> text, Chunk::Section& section);
  std::string_view prepare_records(std::span<char> text, const Chunk::Section& section);
  std::string_view find_line_end(std::string_view text, const Chunk::Section& section);
  std::size_t cut_inside(std::string_view document, std::size_t searched, std::size_t unsure) const;

  const ReaderSetup& setup_;
  std::vector<std::string> record_fields_;  // an object that has one of these is a record
  Buffer<char> carry_;
  std::size_t searched_ = 0;  // bytes of carry_ that are known to hold no delimiter
  bool in_text_ = false;
  bool in_document_ = false;
  std::string_view line_end_;  // empty until it is known
  JsonFraming framing_;
  std::shared_ptr<const CsvRecords> csv_;
};

// `offset` is the record's place in its file, for messages.
void add_json_record(PaddedText record, std::uint64_t offset, JsonRecordParser& json, BatchBuilder& out);

// Adds the documents of a section that has been joined.
void parse_section(PaddedText text, const Chunk::Section& section, Layout layout, JsonRecordParser& json,
                   BatchBuilder& out);

}  // namespace tessera

// The .idx half of Megatron's IndexedDataset: where each document lies in the .bin half. After the magic come
// the version (u64), the ids' type (u8), the number of sequences and that of documents plus one (u64); then
// each sequence's length (i32), each one's byte offset (i64), and the first sequence of each document (i64),
// with the number of sequences last.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/output_file.h"
#include "streams/byte_stream.h"
#include "streams/spool.h"
#include "token_files/token_format.h"

namespace tessera {

// Megatron switches to i32 at this many entries, a little before it would have to.
constexpr std::size_t kMegatronWideVocabulary = 65500;

bool is_megatron_index(const std::string& path);

// A document is one sequence, or none if it is empty.
class MegatronIndexWriter {
 public:
  explicit MegatronIndexWriter(TokenDtype dtype) : dtype_(dtype) {}

  void add_document(std::int32_t tokens);
  void write_to(OutputFile& file) const;

 private:
  TokenDtype dtype_;
  std::uint64_t sequences_ = 0;
  std::uint64_t documents_ = 0;
  Spool lengths_;
  Spool running_counts_;
};

// It also reads documents of several sequences, as --split-sentences makes them. Where an index lists no
// documents, each sequence is one.
class MegatronIndexReader {
 public:
  explicit MegatronIndexReader(const std::string& path);

  std::size_t id_size() const { return id_size_; }
  bool is_signed() const { return is_signed_; }

  // The next document's tokens, or nothing after the last.
  std::optional<std::uint64_t> next_document();

 private:
  [[noreturn]] void fail_damaged() const;

  std::size_t id_size_ = 0;
  bool is_signed_ = false;
  std::uint64_t sequences_ = 0;
  std::uint64_t documents_left_ = 0;
  std::uint64_t next_sequence_ = 0;
  std::uint64_t next_offset_ = 0;

  // The three arrays of the index, read side by side.
  std::unique_ptr<ByteStream> lengths_;
  std::unique_ptr<ByteStream> offsets_;
  std::unique_ptr<ByteStream> running_counts_;
};

}  // namespace tessera

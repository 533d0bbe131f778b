// All documents of the input, by number. Memory holds 8 bytes for each, and their tokens are in a ByteStore.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "pack/byte_store.h"
#include "pack/document_part.h"
#include "token_files/token_reader.h"

namespace tessera::pack {

struct StoredDocument {
  std::uint64_t address;  // of its ids, before which its kept fields lie
  std::uint64_t tokens;
  std::uint32_t field_bytes;
  Coding coding;
  bool is_held_out;
};

class DocumentStore {
 public:
  // `dtype` must hold every id.
  DocumentStore(ByteStore& bytes, TokenDtype dtype, bool keeps_fields);

  // Comes before the parts of each file, which must cover all of its ids.
  void begin_file(const TokenFileLayout& layout);

  // `is_held_out` is read at a document's end.
  void add(const DocumentPart& part, bool is_held_out);

  std::uint64_t size() const { return size_; }
  bool has_labels() const { return has_labels_; }
  bool keeps_fields() const { return keeps_fields_; }

  StoredDocument operator[](std::uint64_t number) const {
    const std::uint64_t end = end_of(number + 1);
    const std::uint32_t field_bytes = keeps_fields_ ? field_bytes_[number] : 0;
    const std::uint64_t address = (end_of(number) & kAddress) + field_bytes;
    const Coding coding = (end & kLabelled) != 0 ? Coding::labelled : coding_;
    const std::uint64_t tokens = ((end & kAddress) - address) >> (coding == Coding::u16 ? 1 : 2);
    return {address, tokens, field_bytes, coding, (end & kHeldOut) != 0};
  }

  // Replaces `documents` with those of these numbers. It waits for the memory of many at once.
  void look_up(std::span<const std::uint64_t> numbers, Buffer<StoredDocument>& documents) const;

 private:
  static constexpr std::uint64_t kLabelled = std::uint64_t{1} << 63;
  static constexpr std::uint64_t kHeldOut = kLabelled >> 1;
  static constexpr std::uint64_t kAddress = kHeldOut - 1;

  static constexpr std::uint64_t kBlock = 1 << 20;

  const std::uint64_t& end_of(std::uint64_t count) const { return ends_[count / kBlock][count % kBlock]; }
  void copy(const DocumentPart& part);

  ByteStore& bytes_;
  Coding coding_;
  bool keeps_fields_;
  bool has_labels_ = false;
  std::uint64_t size_ = 0;

  // A 0, and then each document's end with its two flags. They are in blocks, so that growing copies nothing.
  std::vector<Buffer<std::uint64_t>> ends_;
  Buffer<std::uint32_t> field_bytes_;

  std::optional<TokenFileLayout::StoredIds> input_;  // the file that is being read, if its ids can stay there
  bool refers_to_input_ = false;
  Buffer<char> coded_;
};

}  // namespace tessera::pack

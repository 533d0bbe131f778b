// All documents of the input, by number. Memory holds 8 bytes for each, and their tokens are in a ByteStore.
#pragma once

#include <cstdint>
#include <optional>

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

  std::uint64_t size() const { return ends_.size() - 1; }
  bool has_labels() const { return has_labels_; }
  bool keeps_fields() const { return keeps_fields_; }

  StoredDocument operator[](std::uint64_t number) const {
    const std::uint64_t end = ends_[number + 1];
    const std::uint32_t field_bytes = keeps_fields_ ? field_bytes_[number] : 0;
    const std::uint64_t address = (ends_[number] & kAddress) + field_bytes;
    const Coding coding = (end & kLabelled) != 0 ? Coding::labelled : coding_;
    const std::uint64_t tokens = ((end & kAddress) - address) >> (coding == Coding::u16 ? 1 : 2);
    return {address, tokens, field_bytes, coding, (end & kHeldOut) != 0};
  }

  void prefetch(std::uint64_t number) const { __builtin_prefetch(&ends_[number]); }

 private:
  static constexpr std::uint64_t kLabelled = std::uint64_t{1} << 63;
  static constexpr std::uint64_t kHeldOut = kLabelled >> 1;
  static constexpr std::uint64_t kAddress = kHeldOut - 1;

  void copy(const DocumentPart& part);

  ByteStore& bytes_;
  Coding coding_;
  bool keeps_fields_;
  bool has_labels_ = false;
  Buffer<std::uint64_t> ends_;  // a 0, and then each document's end with its two flags
  Buffer<std::uint32_t> field_bytes_;

  std::optional<TokenFileLayout::StoredIds> input_;  // the file that is being read, if its ids can stay there
  bool refers_to_input_ = false;
  Buffer<char> coded_;
};

}  // namespace tessera::pack

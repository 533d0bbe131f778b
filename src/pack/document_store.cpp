#include "pack/document_store.h"

#include <utility>

namespace tessera::pack {

DocumentStore::DocumentStore(ByteStore& bytes, TokenDtype dtype, bool keeps_fields)
    : bytes_(bytes),
      coding_(dtype == TokenDtype::u16 ? Coding::u16 : Coding::u32),
      keeps_fields_(keeps_fields) {
  ends_.emplace_back().push_back(0);
}

void DocumentStore::begin_file(const TokenFileLayout& layout) {
  const bool can_stay = layout.stored && size_of(layout.stored->dtype) == width_of(coding_) && !keeps_fields_;
  input_ = can_stay ? layout.stored : std::nullopt;
  refers_to_input_ = false;
}

void DocumentStore::add(const DocumentPart& part, bool is_held_out) {
  if (input_ && !part.has_labels) {
    if (!std::exchange(refers_to_input_, true)) bytes_.refer_to(input_->path, input_->offset);
    bytes_.extend(part.ids.size() * width_of(coding_));
  } else {
    copy(part);
  }
  if (!part.ends_document) return;
  if (++size_ % kBlock == 0) ends_.emplace_back().room(kBlock);
  ends_.back().push_back(bytes_.size() | (part.has_labels ? kLabelled : 0) | (is_held_out ? kHeldOut : 0));
}

void DocumentStore::look_up(std::span<const std::uint64_t> numbers, Buffer<StoredDocument>& documents) const {
  constexpr std::size_t kAhead = 24;
  documents.resize(numbers.size());
  StoredDocument* const out = documents.data();
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    if (i + kAhead < numbers.size()) __builtin_prefetch(&end_of(numbers[i + kAhead]));
    out[i] = (*this)[numbers[i]];
  }
}

void DocumentStore::copy(const DocumentPart& part) {
  input_.reset();
  has_labels_ |= part.has_labels;
  coded_.clear();
  if (keeps_fields_ && field_bytes_.size() == size()) {
    field_bytes_.push_back(static_cast<std::uint32_t>(part.kept.size()));
    coded_.append(part.kept);
  }
  store_ids(part, part.has_labels ? Coding::labelled : coding_, coded_);
  bytes_.append(PaddedText(coded_));
}

}  // namespace tessera::pack

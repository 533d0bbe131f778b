#include "pack/row_cutter.h"

#include <span>
#include <utility>

namespace tessera::pack {
namespace {

// `waiting` gets what follows the first `whole` values, and `values` those.
template <class T>
void take_front(Buffer<T>& waiting, std::size_t whole, Buffer<T>& values) {
  values.clear();
  if (whole == 0 || waiting.empty()) return;
  values.append(std::span(waiting).subspan(whole));
  waiting.resize(whole);
  std::swap(waiting, values);
}

}  // namespace

void RowCutter::cut(TokenBatch& batch) {
  has_labels_ |= !batch.trained.empty();
  if (has_labels_) waiting_.mark_trained();
  waiting_.ids.append(batch.ids);
  waiting_.trained.append(batch.trained);
  if (has_labels_) waiting_.mark_trained();

  const std::size_t whole = waiting_.ids.size() / length_ * length_;
  take_front(waiting_.ids, whole, batch.ids);
  take_front(waiting_.trained, whole, batch.trained);
  batch.fragments.clear();
  for (std::size_t begin = 0; begin != whole; begin += length_)
    batch.fragments.push_back({.ids_begin = begin, .ids_end = begin + length_, .has_labels = has_labels_});
}

void RowCutter::count(std::uint64_t start, std::uint64_t tokens, bool has_labels) {
  const std::uint64_t end = start % length_ + tokens;
  split_ += end > length_;
  split_with_labels_ += has_labels && end > length_;
  begun_ = end < length_ ? begun_ + (tokens != 0) : 0;
  if (end < length_) return;
  carried_from_ = end % length_ == 0 ? 0 : end / length_;
  carries_labels_ = has_labels;
}

void RowCutter::finish(OutputTotals& totals) const {
  totals.documents -= begun_;
  totals.dropped_documents = begun_;
  totals.truncated_documents = carried_from_ != 0;
  totals.split_documents = split_ - (carried_from_ == 1);
}

}  // namespace tessera::pack

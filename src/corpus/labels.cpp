#include "corpus/labels.h"

#include <algorithm>

#include "base/error.h"

namespace tessera {
namespace {

void check_field_sizes(const TokenRow& row) {
  for (const auto& [name, member] : kTokenRowFields) {
    const TokenRow::Field& field = row.*member;
    if (!field || member == &TokenRow::labels || member == &TokenRow::seq_lengths) continue;
    if (field->size() != row.ids.size())
      fail("\"{}\" has {} values for {} ids; give it one for each", name, field->size(), row.ids.size());
    if (member == &TokenRow::position_ids || member == &TokenRow::attention_mask) continue;
    const auto odd =
        std::ranges::find_if(*field, [](std::int64_t value) { return value != 0 && value != 1; });
    if (odd != field->end()) fail("\"{}\" holds {}; give it only 0 and 1", name, *odd);
  }
}

// The lengths may count the padding or leave it out.
void split_by_lengths(std::span<const std::int64_t> lengths, std::size_t row_size, RowDocuments& out) {
  std::size_t sum = 0;
  for (const std::int64_t length : lengths) {
    if (length < 0 || static_cast<std::size_t>(length) > row_size - sum)
      fail("\"seq_lengths\" does not add up to the row's {} ids; fix the row", out.ids.size());
    if (length != 0) out.ends.push_back(sum += length);
  }
  if (sum == out.ids.size()) return;
  if (sum != row_size)
    fail("\"seq_lengths\" adds up to {}, and the row has {} ids; fix the row", sum, out.ids.size());
  for (std::size_t& end : out.ends)
    end = std::ranges::lower_bound(out.positions, end) - out.positions.begin();
  out.ends.erase(std::unique(out.ends.begin(), out.ends.end()), out.ends.end());
  std::erase(out.ends, 0);
}

// Some packers number a row's documents in its attention mask: 1 1 2 2 2 0.
void find_documents(const TokenRow& row, RowDocuments& out) {
  for (std::size_t at = 0; at < row.ids.size(); ++at) {
    if (row.attention_mask && (*row.attention_mask)[at] == 0) continue;
    if (!row.seq_lengths && !out.ids.empty() &&
        ((row.position_ids && (*row.position_ids)[at] == 0) ||
         (row.attention_mask && (*row.attention_mask)[at] != (*row.attention_mask)[out.positions.back()]))) {
      out.ends.push_back(out.ids.size());
    }
    out.ids.push_back(row.ids[at]);
    out.positions.push_back(at);
  }
  if (row.seq_lengths) split_by_lengths(*row.seq_lengths, row.ids.size(), out);
  if (out.ends.empty() || out.ends.back() != out.ids.size()) out.ends.push_back(out.ids.size());
}

std::int64_t label_at(const TokenRow& row, std::size_t at) {
  return row.labels && at < row.labels->size() ? (*row.labels)[at] : kIgnoredLabel;
}

LabelKind kind_of_labels(const TokenRow& row, const RowDocuments& found) {
  if (!row.labels) return LabelKind::none;
  const auto fits = [&](std::size_t at, std::int64_t id) {
    return label_at(row, at) == kIgnoredLabel || label_at(row, at) == id;
  };
  const std::size_t size = row.labels->size();
  if (size == row.ids.size() &&
      std::ranges::all_of(found.positions, [&](std::size_t at) { return fits(at, row.ids[at]); }))
    return LabelKind::unshifted;
  if (size != row.ids.size() && size + 1 != row.ids.size()) return LabelKind::other;

  // A document's last label has no id to agree with, so it alone proves nothing.
  bool any_agrees = false;
  std::size_t begin = 0;
  for (const std::size_t end : found.ends) {
    for (std::size_t i = std::exchange(begin, end); i + 1 < end; ++i) {
      if (!fits(found.positions[i], found.ids[i + 1])) return LabelKind::other;
      any_agrees |= label_at(row, found.positions[i]) != kIgnoredLabel;
    }
  }
  const auto is_ignored = [&](std::size_t at) { return label_at(row, at) == kIgnoredLabel; };
  return any_agrees || (size != 0 && std::ranges::all_of(found.positions, is_ignored)) ? LabelKind::shifted
                                                                                       : LabelKind::other;
}

bool mask_allows(const TokenRow::Field& mask, std::size_t at) { return !mask || (*mask)[at] != 0; }

// Whether the label at a document's last position names a token of its own, and not the start of the next
// document, or padding that nobody masked.
bool names_last_token(const TokenRow& row, std::size_t at) {
  if (label_at(row, at) == kIgnoredLabel || !mask_allows(row.loss_mask, at)) return false;
  if (at + 1 == row.ids.size() || row.ids[at + 1] != label_at(row, at)) return true;
  return !mask_allows(row.attention_mask, at + 1) && label_at(row, at + 1) == kIgnoredLabel;
}

// A `loss_mask` goes with the labels, and so is shifted if they are. TRL's two masks go with the ids.
void mark_trained(const TokenRow& row, RowDocuments& out) {
  const bool is_shifted = out.labels == LabelKind::shifted;
  const bool by_labels = is_shifted || out.labels == LabelKind::unshifted;
  if (!by_labels && !row.completion_mask && !row.assistant_masks && !row.loss_mask) return;
  std::size_t added = 0;
  for (std::size_t& end : out.ends) {
    const std::size_t begin = out.trained.size();
    end += added;
    for (std::size_t i = begin; i < end; ++i) {
      const std::size_t at = out.positions[i];
      const std::size_t label = is_shifted && i != begin ? out.positions[i - 1] : at;
      out.trained.push_back(!(is_shifted && i == begin) &&
                            (!by_labels || label_at(row, label) != kIgnoredLabel) &&
                            mask_allows(row.loss_mask, label) && mask_allows(row.completion_mask, at) &&
                            mask_allows(row.assistant_masks, at));
    }
    if (!is_shifted || end == begin || !names_last_token(row, out.positions[end - 1])) continue;
    const std::size_t last = out.positions[end - 1];
    out.ids.insert(out.ids.begin() + static_cast<std::ptrdiff_t>(end), label_at(row, last));
    out.positions.insert(out.positions.begin() + static_cast<std::ptrdiff_t>(end), last + 1);
    out.trained.push_back(1);
    ++end;
    ++added;
  }
}

}  // namespace

void split_row(const TokenRow& row, RowDocuments& out) {
  check_field_sizes(row);
  out.ids.clear();
  out.positions.clear();
  out.trained.clear();
  out.ends.clear();
  find_documents(row, out);
  out.labels = kind_of_labels(row, out);
  mark_trained(row, out);
}

}  // namespace tessera

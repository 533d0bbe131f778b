// What the fields beside a row of ids mean: which ids are padding, where documents end, and which tokens are
// trained. docs/token-files.md states the rule.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/train_on.h"

namespace tessera {

constexpr std::int64_t kIgnoredLabel = -100;

// One row of a batch or of a tokenized dataset.
struct TokenRow {
  using Field = std::optional<std::span<const std::int64_t>>;

  std::span<const std::int64_t> ids;
  Field labels, completion_mask, assistant_masks, loss_mask, attention_mask, seq_lengths, position_ids;
};

constexpr std::pair<std::string_view, TokenRow::Field TokenRow::*> kTokenRowFields[] = {
    {"labels", &TokenRow::labels},
    {"completion_mask", &TokenRow::completion_mask},
    {"assistant_masks", &TokenRow::assistant_masks},
    {"loss_mask", &TokenRow::loss_mask},
    {"attention_mask", &TokenRow::attention_mask},
    {"seq_lengths", &TokenRow::seq_lengths},
    {"position_ids", &TokenRow::position_ids}};

// `other` labels are a classifier's, a masked model's or a decoder's, and are no mask.
enum class LabelKind : std::uint8_t { none, unshifted, shifted, other };

// A row's documents, end to end and without padding. Shifted labels can name one more token than the ids of
// their document hold; it joins the document, at the position after its last id.
struct RowDocuments {
  LabelKind labels = LabelKind::none;
  std::vector<std::int64_t> ids;
  std::vector<std::size_t> positions;  // of each id in the row
  std::vector<std::uint8_t> trained;   // 0 or 1 for each id; empty if the row has no mask of any kind
  std::vector<std::size_t> ends;       // of each document in `ids`; there is at least one
};

// Replaces `out`. A field that does not fit the ids is an error, which names no place.
void split_row(const TokenRow& row, RowDocuments& out);

}  // namespace tessera

#include "token_files/row_source.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/json_writer.h"
#include "base/parse_number.h"
#include "records/json/json_record.h"

namespace tessera {
namespace {

constexpr std::size_t kLabelsCell = 1;
static_assert(kTokenRowFields[kLabelsCell - 1].first == "labels");

// Masks also come as true and false, or as 1.0 and 0.0.
std::optional<std::int64_t> mask_number(std::string_view token) {
  if (token == "true" || token == "false") return token == "true";
  const double real = parse_number<double>(token).value_or(NAN);
  return std::abs(real) < 1e15 && real == std::trunc(real) ? std::optional<std::int64_t>(real) : std::nullopt;
}

}  // namespace

RowSource::RowSource(Stream stream, const ReadSetup& setup)
    : TokenSource(std::move(stream)), setup_(setup), kept_cells_(setup.options.keep.size()) {
  const LabelUse use = setup.options.labels;
  is_wanted_[0] = true;
  for (std::size_t i = 1; i < kCells; ++i) {
    const auto& [name, member] = kTokenRowFields[i - 1];
    const bool is_carried = i == kLabelsCell && std::ranges::count(setup.options.keep, name) != 0;
    is_wanted_[i] = member == &TokenRow::attention_mask || member == &TokenRow::seq_lengths ||
                    member == &TokenRow::position_ids ||
                    (i == kLabelsCell ? use != LabelUse::ignore && !is_carried : reads_masks(use));
  }
}

TokenSource::Stop RowSource::read(Buffer<TokenId>& ids, std::size_t most) {
  if (document_ == row_.ends.size() && !next_row()) return Stop::file_end;
  const std::span<const std::int64_t> wanted =
      ids_.subspan(next_, std::min(most, row_.ends[document_] - next_));
  TokenId* const out = ids.room(wanted.size());
  // With no branch, this loop is vectorized. The top bit tells of an id that is negative or past a gap.
  const std::uint64_t last_safe = std::uint64_t{setup_.filter.first_gap()} - 1;
  std::uint64_t doubts = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const auto id = static_cast<std::uint64_t>(wanted[i]);
    doubts |= id | (last_safe - id);
    out[i] = static_cast<TokenId>(id);
  }
  const auto is_allowed = [&](std::int64_t id) { return setup_.filter.allows(id); };
  const std::size_t count =
      doubts >> 63 == 0 ? wanted.size() : std::ranges::find_if_not(wanted, is_allowed) - wanted.begin();
  if (count == 0 && !wanted.empty()) throw UnknownId{place(), std::to_string(wanted[0])};
  ids.set_end(out + count);
  if (fields_.has_labels) fields_.trained = std::span(row_.trained).subspan(next_, count);
  if ((next_ += count) != row_.ends[document_]) return Stop::in_document;
  ++document_;
  return goes_on_ ? Stop::in_document : Stop::document_end;
}

bool RowSource::next_row() {
  try {
    if (batch_row_ == batch_[0].size()) {
      record_ = {};
      std::ranges::fill(kept_cells_, Cell());
      if (!next_record(record_, kept_cells_)) return false;
      if (!record_[0].numbers) split_batch();
    }
    Cells cells = record_;
    if (batch_row_ != batch_[0].size()) {
      for (std::size_t i = 0; i < kCells; ++i) {
        if (!batch_[i].empty()) cells[i] = {.json = batch_[i][batch_row_]};
      }
      ++batch_row_;
    }
    take_row(cells, kept_cells_);
    return true;
  } catch (const BadRecord& error) {
    fail("{}: {}", place(), error.what());
  }
}

void RowSource::split_batch() {
  const auto is_list = [](std::string_view json) { return json.starts_with('['); };
  for (std::size_t i = 0; i < kCells; ++i) {
    batch_[i] = is_list(record_[i].json) ? split_json(record_[i].json) : std::vector<std::string_view>();
    if (batch_[i].size() != batch_[0].size() || !std::ranges::all_of(batch_[i], is_list)) batch_[i].clear();
  }
  batch_row_ = 0;
}

// Labels that are no list of numbers give an empty one, which fits no ids.
TokenRow::Field RowSource::numbers_of(const Cells& cells, std::size_t i) {
  if (!is_wanted_[i] || (i != 0 && cells[i].is_null())) return std::nullopt;
  if (cells[i].numbers) return cells[i].numbers;
  std::vector<std::int64_t>& numbers = parsed_[i];
  numbers.clear();
  const std::string_view json = cells[i].json;
  const bool is_list = json.starts_with('[');
  for (const std::string_view token : is_list ? split_json(json) : std::vector{json}) {
    std::optional<std::int64_t> number = parse_number<std::int64_t>(token);
    if (!number && i != 0) number = mask_number(token);
    if (is_list && number) {
      numbers.push_back(*number);
    } else if (i == kLabelsCell) {
      return std::span<const std::int64_t>();
    } else if (i == 0) {
      reject_record(fmt::format("\"{}\" is not a token id", token.substr(0, 20)), "give whole numbers");
    } else {
      reject_record(fmt::format("\"{}\" holds {}", kTokenRowFields[i - 1].first, token.substr(0, 20)),
                    "give it a list of whole numbers");
    }
  }
  return numbers;
}

void RowSource::take_row(const Cells& cells, std::span<const Cell> kept) {
  const TokenInputOptions& options = setup_.options;
  TokenRow row{numbers_of(cells, 0).value_or(std::span<const std::int64_t>())};
  bool has_fields = false;
  for (std::size_t i = 1; i < kCells; ++i) {
    if (cells[i].is_null()) continue;
    has_fields |= (row.*kTokenRowFields[i - 1].second = numbers_of(cells, i)).has_value();
  }
  if (has_fields) {
    try {
      split_row(row, row_);
    } catch (const Error& error) {
      throw BadRecord(error.what());
    }
  } else {
    row_.ends.assign(1, row.ids.size());
  }
  if (!has_fields || !reads_masks(options.labels)) {
    row_.labels = LabelKind::none;
    row_.trained.clear();
  }
  ids_ = has_fields ? row_.ids : row.ids;
  document_ = next_ = 0;

  kept_.clear();
  if (row_.labels == LabelKind::other && !row.ids.empty()) {
    if (options.labels == LabelUse::follow) {
      reject_record(
          "its \"labels\" are neither its ids nor the next ones, and so are no mask but a classifier's, a "
          "masked model's or a decoder's",
          options.other_labels_hint);
    }
    show_labels(row, cells[kLabelsCell]);
  }
  if (!kept.empty() && (row_.ends.size() > 1 || batch_[0].size() > 1)) {
    reject_record("the record holds several documents, so its fields belong to none of them",
                  "leave out " + setting("keep"));
  }
  for (std::size_t i = 0; i < kept.size(); ++i) {
    if (kept[i].numbers || !kept[i].json.empty()) setup_.has_seen_kept[i] = true;
    keep(options.keep[i], kept[i], row.ids.size());
  }
  fields_ = {!row_.trained.empty(), {}, PaddedText(kept_)};
}

void RowSource::show_labels(const TokenRow& row, const Cell& cell) {
  const std::span<const std::int64_t> labels = row.labels.value_or(std::span<const std::int64_t>());
  const bool is_for_each = labels.size() == row.ids.size() && row_.ends.size() == 1 && !loses_labels(labels);
  keep(is_for_each ? "labels" : "label", is_for_each ? Cell{labels} : cell, is_for_each ? row.ids.size() : 0);
}

// A decoder's labels may be as many as the padded ids by chance, so only -100 may go with the padding.
bool RowSource::loses_labels(std::span<const std::int64_t> labels) const {
  const auto is_kept = [&](std::size_t at) { return labels[at] != kIgnoredLabel; };
  return std::ranges::count_if(row_.positions, is_kept) + std::ranges::count(labels, kIgnoredLabel) !=
         std::ssize(labels);
}

// A list with a value for each id loses its padding too.
void RowSource::keep(const std::string& name, const Cell& cell, std::size_t row_size) {
  if (!kept_.empty()) kept_.push_back(',');
  append_json_string(kept_, name);
  kept_.push_back(':');
  if (!cell.numbers) return (cell.json.empty() ? JsonValue() : JsonValue::of(cell.json)).append_to(kept_);

  std::vector<std::int64_t> values(cell.numbers->begin(), cell.numbers->end());
  if (values.size() == row_size && ids_.size() < row_size && (name != "labels" || !loses_labels(values))) {
    values.clear();
    for (const std::size_t at : row_.positions) values.push_back(at < row_size ? (*cell.numbers)[at] : 0);
  }
  kept_.push_back('[');
  for (std::size_t i = 0; i < values.size(); ++i)
    kept_.append(fmt::format("{}{}", i == 0 ? "" : ",", values[i]));
  kept_.push_back(']');
}

}  // namespace tessera

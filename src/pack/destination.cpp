#include "pack/destination.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/output_path.h"

namespace tessera::pack {
namespace {

std::optional<Destination::Padding> choose_padding(const TokenOutputOptions& options, const RowRule& rows) {
  // The other formats record where each row ends.
  if (!rows.fit || !rows.length || !is_flat(options.chosen_format())) return std::nullopt;
  if (!rows.pad_id) fail_usage("the tokenizer has no token to pad rows with; give {}", setting("pad_id"));
  return {{*rows.length, *rows.pad_id}};
}

TokenOutputOptions with_rows(TokenOutputOptions options, const RowRule& rows, bool is_padded) {
  options.packed = rows.fit;
  if (is_padded || !rows.fit) options.row_length = rows.length;
  if (options.row_length && options.file_tokens && *options.file_tokens % *options.row_length != 0)
    fail_usage("{} would cut a row in two; give a multiple of {}", setting("file_tokens"), setting("length"));
  return options;
}

std::uint64_t tokens_without_padding(const TokenBatch& batch) {
  if (batch.seq_lengths.empty()) return batch.ids.size();
  return std::accumulate(batch.seq_lengths.begin(), batch.seq_lengths.end(), std::uint64_t{0});
}

// Of fitted rows with labels.
std::uint64_t untrained_documents(const TokenBatch& batch) {
  std::uint64_t count = 0;
  for (std::size_t row = 0, next = 0; row < batch.seq_lengths_ends.size(); ++row) {
    const std::uint8_t* marks = &batch.trained[batch.fragments[row].ids_begin];
    for (; next != batch.seq_lengths_ends[row]; ++next) {
      const std::uint8_t* const end = marks + batch.seq_lengths[next];
      count += std::find(std::exchange(marks, end), end, 1) == end;
    }
  }
  return count;
}

}  // namespace

Destination::Destination(Outputs& outputs, const TokenOutputOptions& options, const RowRule& rows,
                         const TokenOrigin& origin, std::size_t slots, bool is_holdout,
                         PlacementListener listener)
    : padding_(choose_padding(options, rows)),
      writer_(outputs, with_rows(options, rows, padding_.has_value()), origin, slots),
      name_(is_standard(options.path) ? "standard output" : options.path),
      is_holdout_(is_holdout),
      fits_(rows.fit),
      keeps_fields_(!options.kept_names.empty()),
      row_length_(rows.length.value_or(0)),
      listener_(std::move(listener)),
      counts_(slots) {
  if (rows.length && !rows.fit) cutter_.emplace(*rows.length);
}

void Destination::expect_labels() {
  has_labels_ = writer_.holds_labels();
  if (has_labels_) writer_.expect_labels();
}

void Destination::place_padding() {
  if (padding_) position_ = round_up(position_, padding_->row_length);
}

void Destination::arrange(TokenBatch& batch) {
  if (!batch.trained.empty() && !writer_.holds_labels()) {
    batch.trained.clear();
    for (Fragment& fragment : batch.fragments) fragment.has_labels = false;
  }
  if (cutter_) cutter_->cut(batch);
  counter_.number(batch);
}

void Destination::render(const TokenBatch& batch, std::size_t slot) {
  const auto trained = static_cast<std::uint64_t>(std::ranges::count(batch.trained, 1));
  counts_[slot] = batch.trained.empty() ? Counts{tokens_without_padding(batch), 0}
                                        : Counts{trained, untrained_documents(batch)};
  if (!batch.fragments.empty()) writer_.render(batch, slot);
}

void Destination::write(const TokenBatch& batch, std::size_t slot) {
  if (batch.fragments.empty()) return;
  writer_.write(batch, slot);
  totals_.tokens += tokens_without_padding(batch);
  totals_.trained_tokens += counts_[slot].trained_tokens;
  untrained_documents_ += counts_[slot].untrained_documents;
  totals_.rows += batch.fragments.size() - !batch.fragments.end()[-1].ends_document;
}

void Destination::finish(const BosEos& bos_eos, Log& log) {
  if (cutter_) cutter_->finish(totals_);
  if (cutter_ && totals_.rows == 0 && cutter_->remainder() != 0) {
    fail("{}: it would be empty, as its {} tokens do not fill a row of {}; lower {}, or add {}", name_,
         cutter_->remainder(), row_length_, setting("length"), setting("fit"));
  }
  writer_.set_bos_eos(bos_eos);
  writer_.finish(log);
  report(log);
}

void Destination::report(Log& log) const {
  const std::uint64_t rows = totals_.rows;
  if (cutter_ && cutter_->remainder() != 0) {
    log.info("{}: {} rows of {}; the last {} tokens are left out", name_, rows, row_length_,
             cutter_->remainder());
  }
  const bool has_untrained = totals_.trained_tokens != totals_.tokens;
  if (cutter_ && has_untrained && cutter_->split_with_labels() + cutter_->truncated_with_labels() != 0) {
    log.warn(
        "{}: {} labelled documents are split between rows and {} truncated, which parts answers from their "
        "prompts; add {} to keep them whole",
        name_, cutter_->split_with_labels(), cutter_->truncated_with_labels(), setting("fit"));
  }
  if (!fits_) return;
  if (totals_.truncated_documents != 0)
    log.info("{}: documents truncated to {} tokens: {}", name_, row_length_, totals_.truncated_documents);
  if (totals_.dropped_documents != 0)
    log.info("{}: documents dropped, as too long or empty: {}", name_, totals_.dropped_documents);
  if (untrained_documents_ != 0) {
    log.warn("{}: {} documents, or parts of them, have no trained token, and so teach nothing", name_,
             untrained_documents_);
  }
  if (padding_ && totals_.tokens != rows * row_length_ && !writer_.holds_labels()) {
    log.info("{}: {} rows of {} are padded with {} of the token {}; {} would tell a trainer which", name_,
             rows, row_length_, rows * row_length_ - totals_.tokens, padding_->id,
             setting(is_holdout_ ? "holdout_mask_output" : "mask_output"));
  }
}

}  // namespace tessera::pack

#include "commands/score/row_fields.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "base/error.h"
#include "corpus/labels.h"

namespace tessera {
namespace {

constexpr const char* kTrainingMasks[] = {"loss_mask", "completion_mask", "assistant_masks"};

// Reads a batch's arrays a row at a time, and applies the rule that token files follow.
class RowSplitter {
 public:
  RowSplitter(const ArrayFile& file, const Tensor& targets, std::int64_t ignore_index)
      : targets_(targets),
        input_ids_(input_ids_in(file, targets.shape)),
        ignore_index_(ignore_index),
        rows_(targets.shape.size() == 2 ? targets.shape[0] : 1) {
    for (const auto& [name, member] : kTokenRowFields) {
      if (member == &TokenRow::labels || !file.contains(std::string(name))) continue;
      Tensor array = file.get(std::string(name));
      // Models share one row of positions among the whole batch.
      const bool may_be_shared = member == &TokenRow::position_ids;
      if (array.shape.empty() || array.shape.size() > 2 ||
          (rows_in(array) != rows_ && !(may_be_shared && rows_in(array) == 1))) {
        fail("{}: the shape {} does not go with the targets' {}; give it a row for each of theirs",
             array.place, format_shape(array.shape), format_shape(targets.shape));
      }
      fields_.push_back({std::move(array), member});
    }
  }

  std::uint64_t rows() const { return rows_; }

  const RowDocuments& split(std::uint64_t number) {
    TokenRow row{.ids = read(input_ids_.value_or(targets_), number, ids_)};
    if (input_ids_) {
      row.labels = read(targets_, number, labels_);
      std::ranges::replace(labels_, ignore_index_, kIgnoredLabel);
    }
    for (Field& field : fields_) row.*field.member = read(field.array, number, field.values);
    with_place(fmt::format("{}: sequence {}", targets_.place, number), [&] { split_row(row, documents_); });
    return documents_;
  }

 private:
  struct Field {
    Tensor array;
    TokenRow::Field TokenRow::*member;
    std::vector<std::int64_t> values;
  };

  static std::uint64_t rows_in(const Tensor& array) { return array.shape.size() == 2 ? array.shape[0] : 1; }

  static std::span<const std::int64_t> read(const Tensor& array, std::uint64_t row,
                                            std::vector<std::int64_t>& values) {
    values.resize(array.count() / rows_in(array));
    const std::uint64_t first = row % rows_in(array) * values.size();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double value = array.real(first + i);
      if (!(std::abs(value) < 0x1p63) || value != std::floor(value))
        fail("{}: {}: {} is not a whole number; check the array", array.place,
             describe_row(array.shape, first + i), value);
      values[i] = static_cast<std::int64_t>(value);
    }
    return values;
  }

  const Tensor& targets_;
  std::optional<Tensor> input_ids_;
  std::int64_t ignore_index_;
  std::uint64_t rows_;
  std::vector<Field> fields_;
  std::vector<std::int64_t> ids_;
  std::vector<std::int64_t> labels_;
  RowDocuments documents_;
};

struct SplitRows {
  LabelKind targets = LabelKind::none;  // how they fit `input_ids`

  // For shifted targets, the mask of those that count, since some fields go with the ids and others with
  // them.
  Tensor counts;
};

// Also gives `batch` its documents' starts.
SplitRows split_rows(const ArrayFile& file, std::int64_t ignore_index, ScoreBatch& batch) {
  RowSplitter splitter(file, batch.targets, ignore_index);
  const auto counts = std::make_shared<std::vector<char>>(batch.targets.count());
  LabelKind kind = LabelKind::none;
  for (std::uint64_t row = 0; row < splitter.rows(); ++row) {
    const RowDocuments& found = splitter.split(row);
    const std::uint64_t first = row * (counts->size() / splitter.rows());
    for (const std::size_t end : std::span(found.ends).first(found.ends.size() - 1))
      batch.document_starts.push_back(first + found.positions[end]);
    kind = std::max(kind, found.labels);  // a row whose labels are all ignored passes for unshifted
    for (std::size_t i = 1; i < found.trained.size(); ++i) {
      if (found.trained[i] != 0) (*counts)[first + found.positions[i - 1]] = 1;
    }
  }
  return {kind,
          {.place = batch.targets.place,
           .type = ElementType::boolean,
           .shape = batch.targets.shape,
           .data = counts->data(),
           .owner = counts}};
}

// Some packers number a row's documents in its attention mask: 1 1 2 2 2 0.
bool numbers_documents(const Tensor& mask) {
  for (std::uint64_t i = 0, count = mask.count(); i < count; ++i) {
    if (mask.real(i) > 1) return true;
  }
  return false;
}

}  // namespace

std::optional<Tensor> input_ids_in(const ArrayFile& file, const Shape& targets) {
  if (!file.contains("input_ids")) return std::nullopt;
  Tensor ids = file.get("input_ids");
  return !is_real(ids.type) && ids.shape == targets ? std::optional(std::move(ids)) : std::nullopt;
}

bool has_training_mask(const ArrayFile& file) {
  return std::ranges::any_of(kTrainingMasks, [&](const char* name) { return file.contains(name); });
}

void add_row_fields(const ArrayFile& file, const ScoreOptions& options, ScoreBatch& batch) {
  const auto add_mask = [&](const char* name, bool is_attention) {
    if (file.contains(name)) batch.masks.push_back({file.get(name), is_attention});
  };
  add_mask("mask", false);
  add_mask("attention_mask", true);
  const bool is_numbered = file.contains("attention_mask") && numbers_documents(batch.masks.back().values);
  if (is_numbered) batch.masks.back().is_numbered = true;

  const bool has_rows = is_numbered || file.contains("seq_lengths") || file.contains("position_ids") ||
                        file.contains("input_ids");
  const SplitRows rows = has_rows && batch.targets.count() != 0
                             ? split_rows(file, options.settings.ignore_index, batch)
                             : SplitRows();
  if (rows.targets == LabelKind::shifted && options.settings.shift)
    fail_usage("{}: these are 'input_ids' shifted by one already; give --no-shift, not --shift",
               batch.targets.place);
  if (rows.targets == LabelKind::unshifted && !options.settings.shift && !options.no_shift) {
    fail_usage(
        "{}: these are 'input_ids', not shifted; add --shift for a causal model, or --no-shift for a masked "
        "one",
        batch.targets.place);
  }
  if (rows.targets == LabelKind::shifted) return batch.masks.push_back({rows.counts, false});
  for (const char* name : kTrainingMasks) add_mask(name, false);
}

}  // namespace tessera

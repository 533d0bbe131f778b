// Parquet and Arrow files with a list of ids in each row.
#include "base/error.h"
#include "token_files/token_source.h"

namespace tessera {
namespace {

bool has_integers(const Table& table, std::string_view name) {
  const Column* column = table.find(name);
  return column != nullptr && column->kind == Column::Kind::integers;
}

// The column of ids, and then that of labels if it is wanted and there.
std::vector<std::string> columns_to_read(const Table& table, const std::string& name, bool with_labels) {
  if (has_integers(table, "input_ids") && with_labels && has_integers(table, "labels"))
    return {"input_ids", "labels"};
  for (const char* column : {"input_ids", "ids"}) {
    if (has_integers(table, column)) return {column};
  }
  fail(
      R"({}: no column "input_ids" holds lists of integers, among {}; rename that column, or encode the text first)",
      name, table.listed_columns);
}

class TableSource final : public TokenSource {
 public:
  TableSource(const Table& table, const std::vector<std::string>& columns, std::string name,
              const IdFilter& filter, Progress* progress)
      : TokenSource(nullptr),
        name_(std::move(name)),
        filter_(filter),
        progress_(progress),
        rows_(table, columns),
        has_labels_(columns.size() > 1) {}

  bool stalls(Deadline /*deadline*/) override { return false; }

  Stop read(Buffer<TokenId>& ids, std::size_t most) override {
    if (next_ == row_.size() && !take_row()) return Stop::file_end;
    for (const std::size_t end = next_ + std::min(most, row_.size() - next_); next_ < end; ++next_) {
      if (!filter_.allows(row_[next_])) throw UnknownId{place(), std::to_string(row_[next_])};
      ids.push_back(static_cast<TokenId>(row_[next_]));
    }
    return next_ == row_.size() ? Stop::document_end : Stop::in_document;
  }

 private:
  bool take_row() {
    if (!rows_.advance()) return false;
    if (rows_.index() == 0 && progress_ != nullptr) progress_->advance(rows_.rows().stored_bytes);
    row_.clear();
    next_ = 0;
    if (!rows_.rows().append_integers(0, rows_.index(), row_))
      fail("{}: the ids are null, or one of them is; filter such rows out", place());
    std::vector<std::int64_t> labels;
    if (has_labels_) rows_.rows().append_integers(1, rows_.index(), labels);
    std::vector<std::uint8_t> flags(labels.size());
    std::ranges::transform(labels, flags.begin(), [](std::int64_t label) { return label != -100; });
    set_trained(std::move(flags), row_.size());
    return true;
  }

  std::string place() const {
    return fmt::format("{}: row {}", name_, rows_.rows().first + rows_.index() + 1);
  }

  std::string name_;
  const IdFilter& filter_;
  Progress* progress_;
  RowCursor rows_;
  bool has_labels_;
  std::vector<std::int64_t> row_;
  std::size_t next_ = 0;
};

}  // namespace

std::unique_ptr<TokenSource> read_id_table(const Table& table, const std::string& name,
                                           const IdFilter& filter, bool with_labels, Progress* progress) {
  return std::make_unique<TableSource>(table, columns_to_read(table, name, with_labels), name, filter,
                                       progress);
}

}  // namespace tessera

// Parquet and Arrow files with a list of ids in each row.
#include <algorithm>

#include "base/error.h"
#include "records/json/json_record.h"
#include "tables/row_cursor.h"
#include "token_files/row_source.h"

namespace tessera {
namespace {

// A kept list may hold hashes of 64 bits, which append_integers() makes negative.
bool may_be_unsigned(std::int64_t number) { return number < 0 && number != kIgnoredLabel; }

class TableSource final : public RowSource {
 public:
  TableSource(const Table& table, std::string name, const ReadSetup& setup)
      : RowSource(nullptr, setup), name_(std::move(name)), rows_(table, choose_columns(table)) {}

  bool stalls(Deadline /*deadline*/) override { return false; }

 private:
  struct Field {
    std::size_t cell;  // from kCells on, among the kept fields
    bool has_integers;
    std::vector<std::int64_t> numbers;
    Buffer<char> json;
  };

  std::vector<std::string> choose_columns(const Table& table) {
    std::vector<std::string> names;
    const auto add = [&](const Column* column, std::size_t cell) {
      if (column == nullptr) return;
      names.push_back(column->name);
      columns_.push_back({cell, column->kind == Column::Kind::integers});
    };
    for (const char* name : {"input_ids", "ids"}) {
      const Column* column = table.find(name);
      if (names.empty() && column != nullptr && column->type.ends_with("list")) add(column, 0);
    }
    if (names.empty()) {
      fail(
          R"({}: no column "input_ids" holds lists of integers, among {}; rename that column, or encode the )"
          "text first",
          name_, table.listed_columns);
    }
    for (std::size_t i = 1; i < kCells; ++i) {
      if (is_wanted(i)) add(table.find(kTokenRowFields[i - 1].first), i);
    }
    for (std::size_t i = 0; i < setup_.options.keep.size(); ++i)
      add(table.find(setup_.options.keep[i]), kCells + i);
    return names;
  }

  bool next_record(Cells& cells, std::span<Cell> kept) override {
    if (!rows_.advance()) return false;
    const auto& rows = rows_.rows();
    if (rows_.index() == 0 && setup_.watchers.progress != nullptr)
      setup_.watchers.progress->advance(rows.stored_bytes);
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      Field& field = columns_[i];
      Cell& cell = field.cell < kCells ? cells[field.cell] : kept[field.cell - kCells];
      field.numbers.clear();
      if (field.has_integers && rows.append_integers(i, rows_.index(), field.numbers) &&
          (field.cell < kCells || std::ranges::none_of(field.numbers, may_be_unsigned))) {
        cell.numbers = field.numbers;
        continue;
      }
      const std::optional<std::string> json = rows.json(i, rows_.index());
      if (!json)
        reject_record("a field is over the limit of a million values", "store it as a list of integers");
      if (i == 0 && (field.has_integers || *json == "null"))
        reject_record("the ids are null, or one of them is", "filter such rows out");
      field.json.clear();
      field.json.append(*json);
      cell.json = PaddedText(field.json);
    }
    return true;
  }

  std::string place() const override {
    return fmt::format("{}: row {}", name_, rows_.rows().first + rows_.index() + 1);
  }

  std::string name_;
  std::vector<Field> columns_;
  RowCursor rows_;
};

}  // namespace

Source read_id_table(const Table& table, const std::string& name, const ReadSetup& setup) {
  return std::make_unique<TableSource>(table, name, setup);
}

}  // namespace tessera

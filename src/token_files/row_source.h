// Token files whose records have fields: JSON, Parquet and Arrow. A subclass finds the fields, and this class
// makes documents of them.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "corpus/labels.h"
#include "token_files/token_source.h"

namespace tessera {

class RowSource : public TokenSource {
 public:
  RowSource(Stream stream, const ReadSetup& setup);

  Stop read(Buffer<TokenId>& ids, std::size_t most) final;

 protected:
  // A field of a record: a list of whole numbers, or else any JSON. With neither, the record lacks it.
  struct Cell {
    std::optional<std::span<const std::int64_t>> numbers;
    std::string_view json;

    bool is_null() const { return !numbers && (json.empty() || json == "null"); }
  };

  // The ids, and then the fields of kTokenRowFields.
  static constexpr std::size_t kCells = 1 + std::size(kTokenRowFields);
  using Cells = std::array<Cell, kCells>;

  // Fills `cells`, which are empty, and `kept`, which has one for each kept field. They last until the next
  // call. Returns false at the end. A BadRecord is given its place.
  virtual bool next_record(Cells& cells, std::span<Cell> kept) = 0;
  virtual std::string place() const = 0;

  // Whether the field cells[i] matters to this run.
  bool is_wanted(std::size_t i) const { return is_wanted_[i]; }
  bool has_rows_left() const { return document_ != row_.ends.size() || batch_row_ != batch_[0].size(); }

  const ReadSetup& setup_;
  bool goes_on_ = false;  // the ids are a part of a document that is too long to hold

 private:
  bool next_row();
  void split_batch();
  void take_row(const Cells& cells, std::span<const Cell> kept);
  TokenRow::Field numbers_of(const Cells& cells, std::size_t i);
  void show_labels(const TokenRow& row, const Cell& cell);
  bool loses_labels(std::span<const std::int64_t> labels) const;
  void keep(const std::string& name, const Cell& cell, std::size_t row_size);

  std::array<bool, kCells> is_wanted_{};
  Cells record_;
  std::vector<Cell> kept_cells_;

  // A record whose ids are a list of lists holds several rows.
  std::array<std::vector<std::string_view>, kCells> batch_;
  std::size_t batch_row_ = 0;

  std::array<std::vector<std::int64_t>, kCells> parsed_;
  RowDocuments row_;
  std::span<const std::int64_t> ids_;
  Buffer<char> kept_;
  std::size_t document_ = 0;
  std::size_t next_ = 0;
};

}  // namespace tessera

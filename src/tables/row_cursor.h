// Some columns of a table, a row at a time on one thread.
#pragma once

#include "tables/table.h"

namespace tessera {

class RowCursor {
 public:
  RowCursor(const Table& table, const std::vector<std::string>& fields) : streams_(table.read(fields)) {}

  // Moves to the next row, or at first to the first. Returns false after the last.
  bool advance() {
    for (++index_; !rows_ || index_ >= rows_->size; index_ = 0) {
      if (stream_ == streams_.size()) return false;
      rows_ = streams_[stream_]->next();
      if (!rows_) streams_[stream_++].reset();
    }
    return true;
  }

  // The current row is number index() of these.
  const TableRows& rows() const { return *rows_; }
  std::size_t index() const { return index_; }

 private:
  std::vector<std::unique_ptr<RowStream>> streams_;
  std::size_t stream_ = 0;
  std::unique_ptr<TableRows> rows_;
  std::size_t index_ = 0;
};

}  // namespace tessera

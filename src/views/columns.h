// Makes someone else's debug file readable: cells of ids become text, and every other byte is copied.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tokenize/vocabulary.h"

namespace tessera::views {

struct ColumnOptions {
  std::vector<std::string> columns;  // names, or numbers from 1
  std::optional<std::int64_t> pad_id;
  bool skip_special = false;
};

using WriteText = std::function<void(std::string_view)>;

// `file` is a whole TSV, CSV or JSONL file; the content tells which.
void decode_columns(std::string_view file, const ColumnOptions& options, const Vocabulary& vocabulary,
                    const WriteText& write);

// What the readers of the formats share: they find the cells, in order, and this replaces them.
class CellRewriter {
 public:
  CellRewriter(std::string_view file, const ColumnOptions& options, const Vocabulary& vocabulary,
               const WriteText& write)
      : file_(file), options_(options), vocabulary_(vocabulary), write_(write) {}

  // The text of a list of ids, which must be a part of the file. It lasts until the next call.
  std::string_view decode(std::string_view list, std::string_view column);

  // `cell` is a part of the file after the last one replaced.
  void replace(std::string_view cell, std::string_view replacement);
  void finish() { replace(file_.substr(file_.size()), ""); }

  // "row N", counted as an editor counts lines.
  std::string place_of(std::string_view part) const;

 private:
  std::string_view file_;
  const ColumnOptions& options_;
  const Vocabulary& vocabulary_;
  const WriteText& write_;
  std::size_t copied_ = 0;
  std::vector<std::int64_t> numbers_;
  std::vector<TokenId> ids_;
  Buffer<char> text_;
};

// The position from 0 of a column that is given by number.
std::optional<std::size_t> column_position(std::string_view column);

// Removes the first line from `text`, and returns it without its LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

std::string_view trimmed(std::string_view text, std::string_view blanks = " \t");

void rewrite_delimited(std::string_view text, const std::vector<std::string>& columns,
                       CellRewriter& rewriter);
void rewrite_records(std::string_view text, const std::vector<std::string>& columns, CellRewriter& rewriter);

}  // namespace tessera::views

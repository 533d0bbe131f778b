// The rows of a CSV or TSV file. A CSV library would return the cells' values, and `decode --columns` needs
// their places.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tessera::csv {

// How a quote is written inside quotes. With `none`, quotes are plain text.
enum class Quoting : std::uint8_t { doubled, backslash, none };

// A cell begins with a quote that closes before the cell's end, or never. Such a cell is taken as plain text.
enum class Flaw : std::uint8_t { none, stray_quote, open_quote };

using Row = std::vector<std::string_view>;  // the cells as they stand in the file, quotes included

struct Dialect {
  char delimiter = '\t';  // a newline if there is none

  // If given, the size of what holds a cell together like quotes at the start of `text`, or else 0.
  std::size_t (*enclosed_size)(std::string_view text) = nullptr;

  Quoting quoting = Quoting::doubled;
  bool cr_ends_rows = true;  // also where no LF follows

  // Moves the first row of `text` into `row`.
  Flaw take_row(std::string_view& text, Row& row) const;

  // Writes the text of a cell, which is no longer than the cell, and returns its end.
  char* unquote(std::string_view cell, char* out) const;
};

struct Header {
  Dialect dialect;
  std::string_view from;  // the file from this row on
  std::string_view rest;  // and after it
  Row names;
  std::vector<std::optional<std::size_t>> positions;  // of the wanted columns
};

// With `all`, columns may also be given as numbers from 1.
enum class Wanted : bool { all, any };

// The first row that has the wanted columns, if only titles and comments stand above it. Otherwise the row
// that seems to be the header.
Header find_header(std::string_view text, std::span<const std::string> columns, Dialect dialect,
                   Wanted wanted);

// The position from 0 of a column that is given by number.
std::optional<std::size_t> column_position(std::string_view column);

// Without the spaces and quotes around it.
std::string_view value_of(std::string_view cell);

bool is_number(std::string_view cell);
bool is_blank(std::span<const std::string_view> cells);

}  // namespace tessera::csv

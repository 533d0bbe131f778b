// Finding the cells of a TSV or CSV file, as scripts and spreadsheets really write them. A CSV library would
// return the cells' values, and we need their places.
#include <algorithm>
#include <cctype>
#include <map>

#include "base/error.h"
#include "token_files/id_list.h"
#include "views/cells.h"
#include "views/columns.h"

namespace tessera::views {
namespace {

constexpr std::size_t npos = std::string_view::npos;
constexpr std::string_view kDelimiters = "\t;,";  // the least likely to occur in a cell first
constexpr std::size_t kMaxTitleRows = 10;

using Cells = std::vector<std::string_view>;  // as they stand in the file, quotes included

bool is_id_list(std::string_view text) {
  std::vector<std::int64_t> ids;
  return parse_id_list(text, ids);
}

std::string_view value_of(std::string_view cell) {
  cell = trimmed(cell);
  return cell.size() >= 2 && cell.front() == '"' && cell.back() == '"' ? cell.substr(1, cell.size() - 2)
                                                                       : cell;
}

// Past the closing quote of a cell that is quoted as CSV does it; otherwise 0.
std::size_t quoted_size(std::string_view text) {
  if (!text.starts_with('"')) return 0;
  std::size_t quote = text.find('"', 1);
  while (quote != npos && text.substr(quote + 1).starts_with('"')) quote = text.find('"', quote + 2);
  return quote == npos ? 0 : quote + 1;
}

// Past the end of [1, 2] or tensor([1, 2]), whose commas print() does not quote; otherwise 0.
std::size_t bracketed_size(std::string_view text) {
  using Kind = IdSymbol::Kind;
  constexpr std::size_t kMaxDepth = 8;
  if (text.starts_with(',')) return 0;
  std::string_view rest = text;
  std::size_t depth = 0;
  do {
    const Kind kind = take_id_symbol(rest).kind;
    const bool opens = kind == Kind::open_list || kind == Kind::open_call;
    const bool closes = kind == Kind::close_list || kind == Kind::close_call;
    if (!opens && (depth == 0 || (!closes && kind != Kind::id && kind != Kind::line_end))) return 0;
    depth = opens ? depth + 1 : closes ? depth - 1 : depth;
  } while (depth != 0 && depth < kMaxDepth);
  const std::string_view list = text.substr(0, text.size() - rest.size());
  const bool is_several_cells = list.find('\t') != npos || list.substr(1).starts_with(',');  // as in [,58,]
  return depth != 0 || is_several_cells ? 0 : list.size();
}

// Quotes and brackets hold a cell together only if they enclose all of it: "Hi," he said is plain text.
std::size_t cell_size(std::string_view text, char delimiter) {
  const auto ends_cell = [&](char c) { return c == delimiter || c == '\n' || c == '\r'; };
  const auto after_spaces = [&](std::size_t at) {
    return std::min(text.find_first_not_of(' ', at), text.size());
  };
  const std::size_t start = after_spaces(0);
  if (start == text.size() || ends_cell(text[start])) return start;
  if (const std::size_t size =
          std::max(quoted_size(text.substr(start)), bracketed_size(text.substr(start)))) {
    const std::size_t end = after_spaces(start + size);
    if (end == text.size() || ends_cell(text[end])) return end;
  }
  return std::ranges::find_if(text, ends_cell) - text.begin();
}

Cells take_row(std::string_view& text, char delimiter) {
  Cells cells;
  while (true) {
    cells.push_back(text.substr(0, cell_size(text, delimiter)));
    text.remove_prefix(cells.back().size());
    if (!text.starts_with(delimiter)) break;
    text.remove_prefix(1);
  }
  take_line(text);
  return cells;
}

Cells first_row(std::string_view text, char delimiter) { return take_row(text, delimiter); }

bool is_blank(const Cells& row) {
  return std::ranges::all_of(row, [](std::string_view cell) { return value_of(cell).empty(); });
}

struct Layout {
  char delimiter;
  std::size_t width = 0;                            // cells in the first row
  std::map<std::size_t, std::string_view> columns;  // by position, with what the user called them
  std::string_view rows;                            // the file from the first row of data
};

std::optional<std::size_t> find_name(const Cells& header, std::string_view name) {
  const auto ignoring_case = [](unsigned char a, unsigned char b) {
    return std::tolower(a) == std::tolower(b);
  };
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < header.size(); ++i) {
    const std::string_view cell = value_of(header[i]);
    if (cell == name) return i;
    if (!found && std::ranges::equal(trimmed(cell, "# "), name, ignoring_case)) found = i;
  }
  return found;
}

// The layout if the first row of `text` has all the columns. By number, it may be data rather than a header.
std::optional<Layout> layout_from(std::string_view text, char delimiter,
                                  const std::vector<std::string>& columns) {
  Layout layout{.delimiter = delimiter, .rows = text};
  const Cells row = take_row(layout.rows, delimiter);
  layout.width = row.size();
  bool is_header = false;
  bool holds_ids = false;
  for (const std::string& column : columns) {
    const std::optional<std::size_t> number = column_position(column);
    const std::size_t position = number ? *number : find_name(row, column).value_or(npos);
    if (position >= row.size()) return std::nullopt;
    layout.columns[position] = column;
    is_header |= !number;
    holds_ids |= is_id_list(value_of(row[position]));
  }
  if (holds_ids && !is_header) layout.rows = text;
  return layout;
}

char delimiter_of(std::string_view text) {
  const auto* found =
      std::ranges::find_if(kDelimiters, [&](char c) { return first_row(text, c).size() > 1; });
  return found == kDelimiters.end() ? '\t' : *found;
}

// The file from each line that may be the header: the first rows that are no comment, since a title may
// stand above it, and then the last comment before them, since some tools begin their header with #.
std::vector<std::string_view> header_candidates(std::string_view text) {
  std::vector<std::string_view> candidates;
  std::string_view comment;
  while (!text.empty() && candidates.size() < kMaxTitleRows) {
    const std::string_view from_here = text;
    const std::string_view line = trimmed(take_line(text), " \t;,");
    if (line.starts_with('#') && candidates.empty()) comment = from_here;
    if (!line.empty() && !line.starts_with('#') && !line.starts_with("sep=")) candidates.push_back(from_here);
  }
  if (!comment.empty()) candidates.push_back(comment);
  return candidates;
}

Layout find_layout(std::string_view text, const std::vector<std::string>& columns,
                   const CellRewriter& rewriter) {
  std::vector<std::string_view> candidates = header_candidates(text);
  if (candidates.empty()) candidates.push_back(text);
  if (std::ranges::all_of(columns,
                          [](const std::string& name) { return column_position(name).has_value(); })) {
    candidates.resize(1);  // numbers cannot tell a title from a short row
  }
  for (const std::string_view candidate : candidates) {
    if (const auto layout = layout_from(candidate, delimiter_of(candidate), columns)) return *layout;
  }
  const char delimiter = delimiter_of(candidates[0]);
  const auto missing = std::ranges::find_if(
      columns, [&](const std::string& column) { return !layout_from(candidates[0], delimiter, {column}); });
  std::string names;
  for (const std::string_view cell : first_row(candidates[0], delimiter)) {
    if (names.size() < 200) names.append(names.empty() ? "" : ", ") += value_of(cell).substr(0, 40);
  }
  fail("{}: there is no column {} among {}; give --columns those names, or numbers from 1",
       rewriter.place_of(candidates[0]), *missing, names);
}

}  // namespace

void rewrite_delimited(std::string_view text, const std::vector<std::string>& columns,
                       CellRewriter& rewriter) {
  Layout layout = find_layout(text, columns, rewriter);
  while (!layout.rows.empty()) {
    const Cells row = take_row(layout.rows, layout.delimiter);
    if (is_blank(row)) continue;
    // Bare commas between ids would shift the columns, and we would decode the wrong cell in silence.
    if (layout.delimiter == ',' && row.size() > layout.width &&
        !is_blank({row.begin() + layout.width, row.end()})) {
      fail("{}: it has {} cells, and the first row {}; put quotes around cells that hold commas",
           rewriter.place_of(row[0]), row.size(), layout.width);
    }
    for (const auto& [position, name] : layout.columns) {
      if (position >= row.size()) {
        fail("{}, column {}: the row has only {} cells; check its delimiters and quotes",
             rewriter.place_of(row[0]), name, row.size());
      }
      const std::string_view decoded = rewriter.decode(value_of(row[position]), name);
      rewriter.replace(row[position], text_cell(decoded, layout.delimiter));
    }
  }
}

}  // namespace tessera::views

#include "records/csv.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/parse_number.h"

namespace tessera::csv {
namespace {

constexpr std::size_t npos = std::string_view::npos;

// Past the closing quote of a cell that is quoted as CSV does it; otherwise 0.
std::size_t quoted_size(std::string_view text) {
  if (!text.starts_with('"')) return 0;
  std::size_t quote = text.find('"', 1);
  while (quote != npos && text.substr(quote + 1).starts_with('"')) quote = text.find('"', quote + 2);
  return quote == npos ? 0 : quote + 1;
}

// Quotes hold a cell together only if they enclose all of it: "Hi," he said is plain text.
std::size_t cell_size(std::string_view text, const Dialect& dialect, bool& is_closed) {
  const auto ends_cell = [&](std::size_t at) {
    if (at == text.size() || text[at] == dialect.delimiter || text[at] == '\n') return true;
    return text[at] == '\r' && (dialect.cr_ends_rows || at + 1 == text.size() || text[at + 1] == '\n');
  };
  const auto after_spaces = [&](std::size_t at) {
    return std::min(text.find_first_not_of(' ', at), text.size());
  };
  std::size_t at = after_spaces(0);
  if (ends_cell(at)) return at;
  std::size_t size = 0;
  if (text[at] == '"' && dialect.has_quotes) {
    size = quoted_size(text.substr(at));
    is_closed &= size != 0;
  } else if (dialect.enclosed_size != nullptr) {
    size = dialect.enclosed_size(text.substr(at));
  }
  if (const std::size_t end = after_spaces(at + size); size != 0 && ends_cell(end)) return end;
  while (!ends_cell(at)) ++at;
  return at;
}

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

bool are_numbers(std::span<const std::string> columns, Wanted wanted) {
  const auto is_number = [](const std::string& column) { return column_position(column).has_value(); };
  return wanted == Wanted::all && std::ranges::all_of(columns, is_number);
}

Header header_with(std::string_view text, std::span<const std::string> columns, const Dialect& dialect,
                   Wanted wanted) {
  Header header{dialect, text, text};
  dialect.take_row(header.rest, header.names);
  std::map<std::string, std::size_t> exact;
  std::map<std::string, std::size_t> loose;
  for (std::size_t i = 0; i < header.names.size(); ++i) {
    exact.emplace(value_of(header.names[i]), i);
    loose.emplace(lowered(trimmed(value_of(header.names[i]), "# ")), i);
  }
  for (const std::string& column : columns) {
    std::size_t position = loose.emplace(lowered(column), npos).first->second;
    position = exact.emplace(column, position).first->second;
    if (wanted == Wanted::all) position = column_position(column).value_or(position);
    header.positions.push_back(position < header.names.size() ? std::optional(position) : std::nullopt);
  }
  return header;
}

bool has_columns(const Header& header, Wanted wanted) {
  const auto count = std::count(header.positions.begin(), header.positions.end(), std::nullopt);
  return wanted == Wanted::all ? count == 0 : count < std::ssize(header.positions);
}

// A tab is a delimiter wherever it stands. A name may hold a semicolon or a comma, so between those two the
// wanted names decide, and then the width of the next row.
Header header_at(std::string_view text, std::span<const std::string> columns, Dialect dialect,
                 Wanted wanted) {
  std::optional<Header> best;
  int best_score = -1;
  for (const char delimiter : {'\t', ';', ','}) {
    dialect.delimiter = delimiter;
    Header header = header_with(text, columns, dialect, wanted);
    if (header.names.size() == 1) continue;
    if (delimiter == '\t') return header;
    Row next;
    std::string_view rest = header.rest;
    dialect.take_row(rest, next);
    const bool has_names = !are_numbers(columns, wanted) && has_columns(header, wanted);
    const int score = (has_names ? 2 : 0) + (next.size() == header.names.size() ? 1 : 0);
    if (score <= best_score) continue;
    best = std::move(header);
    best_score = score;
  }
  dialect.delimiter = '\t';
  return best ? *best : header_with(text, columns, dialect, wanted);
}

// The file from each line that may be the header: the first rows that are no comment, since a title may
// stand above it, and then the last comment before them, since some tools begin their header with #. That
// comment comes first if # is a cell of its own, as it is above a column of row numbers.
std::vector<std::string_view> header_candidates(std::string_view text, bool by_name) {
  constexpr std::size_t kMaxTitleRows = 10;
  std::vector<std::string_view> candidates;
  std::string_view comment;
  while (!text.empty() && candidates.size() < kMaxTitleRows) {
    const std::string_view from_here = text;
    const std::string_view line = trimmed(take_line(text), " \t;,");
    if (line.starts_with('#') && candidates.empty()) comment = from_here;
    if (!line.empty() && !line.starts_with('#') && !line.starts_with("sep=")) candidates.push_back(from_here);
  }
  const bool numbers_rows = by_name && comment.substr(0, 2).find_first_of("\t;,") == 1;
  if (!comment.empty()) candidates.insert(numbers_rows ? candidates.begin() : candidates.end(), comment);
  return candidates;
}

}  // namespace

bool Dialect::take_row(std::string_view& text, Row& row) const {
  bool is_closed = true;
  for (row.clear(); row.empty() || (delimiter != '\n' && text.starts_with(delimiter));
       text.remove_prefix(row.back().size())) {
    text.remove_prefix(row.empty() ? 0 : 1);
    row.push_back(text.substr(0, cell_size(text, *this, is_closed)));
  }
  take_line(text);
  return is_closed;
}

bool Dialect::has_full_lines(std::string_view text, std::size_t width) const {
  Dialect plain = *this;
  plain.has_quotes = false;
  for (Row row; !text.empty();) {
    plain.take_row(text, row);
    if (row.size() != width) return false;
  }
  return true;
}

Header find_header(std::string_view text, std::span<const std::string> columns, Dialect dialect,
                   Wanted wanted) {
  std::vector<std::string_view> candidates = header_candidates(text, !are_numbers(columns, wanted));
  if (candidates.empty()) candidates.push_back(text);
  if (are_numbers(columns, wanted)) candidates.resize(1);  // they cannot tell a title from a short row
  for (const std::string_view candidate : candidates) {
    Header header = header_at(candidate, columns, dialect, wanted);
    if (has_columns(header, wanted)) return header;
  }
  return header_at(candidates[0], columns, dialect, wanted);
}

std::optional<std::size_t> column_position(std::string_view column) {
  const std::size_t number = parse_number<std::size_t>(column).value_or(0);
  return number == 0 ? std::nullopt : std::optional(number - 1);
}

std::string_view value_of(std::string_view cell) {
  cell = trimmed(cell);
  return cell.size() >= 2 && cell.front() == '"' && cell.back() == '"' ? cell.substr(1, cell.size() - 2)
                                                                       : cell;
}

char* unquote(std::string_view cell, char* out) {
  std::string_view rest = trimmed(cell, " ");
  if (rest.empty() || quoted_size(rest) != rest.size()) return std::ranges::copy(cell, out).out;
  for (rest = rest.substr(1, rest.size() - 2); !rest.empty();) {
    const std::size_t size = std::min(rest.find('"'), rest.size() - 1) + 1;
    out += rest.copy(out, size);
    rest.remove_prefix(std::min(size + 1, rest.size()));
  }
  return out;
}

bool is_blank(std::span<const std::string_view> cells) {
  return std::ranges::all_of(cells, [](std::string_view cell) { return value_of(cell).empty(); });
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line(text.begin(),
                              std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

std::string_view trimmed(std::string_view text, std::string_view blanks) {
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

}  // namespace tessera::csv

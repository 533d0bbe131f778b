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
std::size_t cell_size(std::string_view text, const Dialect& dialect) {
  const auto ends_cell = [&](char c) { return c == dialect.delimiter || c == '\n' || c == '\r'; };
  const auto after_spaces = [&](std::size_t at) {
    return std::min(text.find_first_not_of(' ', at), text.size());
  };
  const std::size_t start = after_spaces(0);
  if (start == text.size() || ends_cell(text[start])) return start;
  std::size_t size = quoted_size(text.substr(start));
  if (size == 0 && dialect.enclosed_size != nullptr) size = dialect.enclosed_size(text.substr(start));
  const std::size_t end = after_spaces(start + size);
  if (size != 0 && (end == text.size() || ends_cell(text[end]))) return end;
  return std::ranges::find_if(text, ends_cell) - text.begin();
}

std::string lowered(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return lower;
}

Header header_at(std::string_view text, std::span<const std::string> columns, Dialect dialect) {
  Header header{dialect, text, text};
  for (const char delimiter : {'\t', ';', ',', '\t'}) {  // the least likely to occur in a cell first
    header.dialect.delimiter = delimiter;
    header.dialect.take_row(header.rest = text, header.names);
    if (header.names.size() > 1) break;
  }
  std::map<std::string, std::size_t> exact;
  std::map<std::string, std::size_t> loose;
  for (std::size_t i = 0; i < header.names.size(); ++i) {
    exact.emplace(value_of(header.names[i]), i);
    loose.emplace(lowered(trimmed(value_of(header.names[i]), "# ")), i);
  }
  for (const std::string& column : columns) {
    std::size_t position = loose.emplace(lowered(column), npos).first->second;
    position = column_position(column).value_or(exact.emplace(column, position).first->second);
    if (position >= header.names.size()) break;
    header.positions.push_back(position);
  }
  return header;
}

// The file from each line that may be the header: the first rows that are no comment, since a title may
// stand above it, and then the last comment before them, since some tools begin their header with #.
std::vector<std::string_view> header_candidates(std::string_view text) {
  constexpr std::size_t kMaxTitleRows = 10;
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

}  // namespace

void Dialect::take_row(std::string_view& text, Row& row) const {
  for (row.clear(); row.empty() || text.starts_with(delimiter); text.remove_prefix(row.back().size())) {
    text.remove_prefix(row.empty() ? 0 : 1);
    row.push_back(text.substr(0, cell_size(text, *this)));
  }
  take_line(text);
}

Header find_header(std::string_view text, std::span<const std::string> columns, Dialect dialect) {
  std::vector<std::string_view> candidates = header_candidates(text);
  if (candidates.empty()) candidates.push_back(text);
  const auto is_number = [](const std::string& column) { return column_position(column).has_value(); };
  if (std::ranges::all_of(columns, is_number))
    candidates.resize(1);  // they cannot tell a title from a short row
  for (const std::string_view candidate : candidates) {
    Header header = header_at(candidate, columns, dialect);
    if (header.positions.size() == columns.size()) return header;
  }
  return header_at(candidates[0], columns, dialect);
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

#include "records/csv.h"

#include <algorithm>

#include "base/parse_number.h"
#include "base/text.h"

namespace tessera::csv {
namespace {

// A backslash before anything else is plain text, as in C:\data.
bool starts_escape(std::string_view text, const Dialect& dialect) {
  return dialect.quoting == Quoting::backslash && text.size() > 1 && text[0] == '\\' &&
         (text[1] == dialect.delimiter || std::string_view("\"\\\r\n").find(text[1]) != text.npos);
}

// Past the quote that closes the one at the start of `text`, or 0.
std::size_t quoted_size(std::string_view text, Quoting quoting) {
  for (std::size_t at = 1;; at += 2) {
    at = quoting == Quoting::backslash ? text.find_first_of("\"\\", at) : text.find('"', at);
    if (at == text.npos) return 0;
    if (text[at] == '"' && !text.substr(at + 1).starts_with('"')) return at + 1;
  }
}

std::size_t cell_size(std::string_view text, const Dialect& dialect, Flaw& flaw) {
  const auto ends_cell = [&](std::size_t at) {
    if (at == text.size() || text[at] == dialect.delimiter || text[at] == '\n') return true;
    return text[at] == '\r' && (dialect.cr_ends_rows || at + 1 == text.size() || text[at + 1] == '\n');
  };
  const auto after_spaces = [&](std::size_t at) {
    return std::min(text.find_first_not_of(' ', at), text.size());
  };
  std::size_t at = after_spaces(0);
  if (ends_cell(at)) return at;
  const bool is_quoted = text[at] == '"' && dialect.quoting != Quoting::none;
  std::size_t size = is_quoted ? quoted_size(text.substr(at), dialect.quoting) : 0;
  if (!is_quoted && dialect.enclosed_size != nullptr) size = dialect.enclosed_size(text.substr(at));
  if (const std::size_t end = after_spaces(at + size); size != 0 && ends_cell(end)) return end;
  if (is_quoted) flaw = std::max(flaw, size == 0 ? Flaw::open_quote : Flaw::stray_quote);
  for (; !ends_cell(at); ++at) {
    if (text[at] == '\\' && starts_escape(text.substr(at), dialect)) ++at;
  }
  return at;
}

}  // namespace

Flaw Dialect::take_row(std::string_view& text, Row& row) const {
  Flaw flaw = Flaw::none;
  for (row.clear(); row.empty() || (delimiter != '\n' && text.starts_with(delimiter));
       text.remove_prefix(row.back().size())) {
    text.remove_prefix(row.empty() ? 0 : 1);
    row.push_back(text.substr(0, cell_size(text, *this, flaw)));
  }
  take_line(text);
  return flaw;
}

char* Dialect::unquote(std::string_view cell, char* out) const {
  const std::string_view inner = trimmed(cell, " ");
  const bool is_quoted =
      quoting != Quoting::none && inner.starts_with('"') && quoted_size(inner, quoting) == inner.size();
  if (is_quoted) cell = inner.substr(1, inner.size() - 2);
  while (true) {
    const std::size_t mark = quoting == Quoting::backslash ? cell.find_first_of("\"\\") : cell.find('"');
    out += cell.copy(out, mark);
    if (mark == cell.npos) return out;
    cell.remove_prefix(mark);
    if (starts_escape(cell, *this) || (is_quoted && cell.starts_with("\"\""))) cell.remove_prefix(1);
    *out++ = cell.front();
    cell.remove_prefix(1);
  }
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

bool is_number(std::string_view cell) { return parse_number<double>(value_of(cell)).has_value(); }

bool is_blank(std::span<const std::string_view> cells) {
  return std::ranges::all_of(cells, [](std::string_view cell) { return value_of(cell).empty(); });
}

}  // namespace tessera::csv

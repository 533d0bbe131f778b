// Finding a table's header and its delimiter.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "records/csv.h"

namespace tessera::csv {
namespace {

bool starts_with_empty_row(std::string_view text) { return trimmed(take_line(text), " \t;,\"").empty(); }

struct HeaderSearch {
  std::span<const std::string> columns;
  Wanted wanted;
  Dialect dialect;
  std::string_view delimiters = "\t|;,";
  bool by_number = wanted == Wanted::all && std::ranges::all_of(columns, [](const std::string& column) {
                     return column_position(column).has_value();
                   });

  Header split(std::string_view text, char delimiter) const {
    Header header{dialect, text, text};
    header.dialect.delimiter = delimiter;
    header.dialect.take_row(header.rest, header.names);
    std::map<std::string, std::size_t> exact;
    std::map<std::string, std::size_t> loose;
    for (std::size_t i = 0; i < header.names.size(); ++i) {
      exact.emplace(value_of(header.names[i]), i);
      loose.emplace(lowered(trimmed(value_of(header.names[i]), "# ")), i);
    }
    for (const std::string& column : columns) {
      std::size_t position = loose.emplace(lowered(column), SIZE_MAX).first->second;
      position = exact.emplace(column, position).first->second;
      if (wanted == Wanted::all) position = column_position(column).value_or(position);
      header.positions.push_back(position < header.names.size() ? std::optional(position) : std::nullopt);
    }
    return header;
  }

  bool has_names(const Header& header) const {
    const auto missing = std::count(header.positions.begin(), header.positions.end(), std::nullopt);
    return !by_number && (wanted == Wanted::all ? missing == 0 : missing < std::ssize(columns));
  }

  // A tab is a delimiter wherever it stands. A name may hold the others, so among those the wanted names
  // decide, and then the width of the next row.
  Header at(std::string_view text) const {
    Header best = split(text, delimiters.front());
    if (best.names.size() > 1) return best;
    int best_score = -1;
    for (const char delimiter : delimiters.substr(1)) {
      Header header = split(text, delimiter);
      if (header.names.size() == 1) continue;
      const int score =
          2 * has_names(header) + (split(header.rest, delimiter).names.size() == header.names.size());
      if (score <= best_score) continue;
      best = std::move(header);
      best_score = score;
    }
    return best;
  }

  // A line of several cells could be the real header, and `header` a row of data under it.
  bool may_stand_above(std::string_view line, const Header& header) const {
    const Header above = split(line, header.dialect.delimiter);
    const std::size_t width = header.names.size();
    if (width > 1 && is_blank(std::span(above.names).subspan(1))) return true;
    if (line.starts_with('#') && (above.names.size() != width || width == 1)) return true;
    if (std::ranges::any_of(header.names, is_number) ||
        (has_names(above) && above.positions != header.positions))
      return false;
    const bool is_narrower =
        above.names.size() < width && !is_blank(std::span(header.names).subspan(above.names.size()));
    const bool stands_apart = starts_with_empty_row(above.rest) && !starts_with_empty_row(header.rest);
    return is_narrower || stands_apart || line.starts_with("# ") || line.starts_with("##");
  }
};

}  // namespace

Header find_header(std::string_view text, std::span<const std::string> columns, Dialect dialect,
                   Wanted wanted) {
  constexpr std::size_t kMaxTitleRows = 10;
  HeaderSearch search{columns, wanted, dialect};
  if (std::string_view rest = text; text.substr(text.starts_with('"') ? 1 : 0).starts_with("sep=")) {
    const std::string_view line = trimmed(take_line(rest), "\"");
    if (line.size() == 5) {
      search.delimiters = line.substr(4);
      text = rest;
    }
  }
  std::vector<std::string_view> above;  // the file from each line that has been passed over
  std::string_view comment;             // the last before any other line
  std::optional<Header> widest;
  for (std::size_t titles = 0; !text.empty() && titles < kMaxTitleRows; take_line(text)) {
    if (starts_with_empty_row(text)) continue;
    if (text.starts_with('#')) {
      if (!widest) comment = text;
    } else {
      Header header = search.at(text);
      if (search.by_number) return header;
      if (search.has_names(header)) {
        const auto is_passable = [&](std::string_view line) { return search.may_stand_above(line, header); };
        const auto real = std::ranges::find_if_not(above, is_passable);
        return real == above.end() ? header : search.at(*real);
      }
      if (!widest || (is_blank(std::span(widest->names).subspan(1)) && header.names.size() > 1))
        widest = header;
      ++titles;
    }
    above.push_back(text);
  }
  const Header commented = search.at(comment.empty() ? text.substr(text.size()) : comment);
  return !widest || search.has_names(commented) ? commented : *widest;
}

}  // namespace tessera::csv

#include "commands/decode_columns/rewrite.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/utf8.h"
#include "records/csv.h"
#include "records/json/json_record.h"
#include "token_files/id_list.h"
#include "views/cells.h"

namespace tessera {
namespace {

using csv::take_line;
using csv::trimmed;

// Is given the cells of ids, in order, and writes the file with those replaced.
class CellRewriter {
 public:
  CellRewriter(std::string_view file, const ColumnOptions& options, const Vocabulary& vocabulary,
               const std::function<void(std::string_view)>& write)
      : file_(file), options_(options), vocabulary_(vocabulary), write_(write) {}

  // The text of a list of ids, which must be a part of the file. It lasts until the next call.
  std::string_view decode(std::string_view list, std::string_view column) {
    constexpr std::int64_t kIgnoredLabel = -100;
    constexpr std::size_t kMaxQuoted = 40;
    const auto place = [&] { return fmt::format("{}, column {}", place_of(list), column); };
    numbers_.clear();
    if (!parse_id_list(list, numbers_)) {
      fail("{}: \"{}{}\" is not a list of ids; {}", place(), list.substr(0, kMaxQuoted),
           list.size() > kMaxQuoted ? "…" : "",
           list.find("...") != list.npos ? "print the list in full, with .tolist()" : "check --columns");
    }
    ids_.clear();
    for (const std::int64_t id : numbers_) {
      if ((id == kIgnoredLabel && options_.unknown_ids != UnknownIds::show) || id == options_.pad_id)
        continue;
      if (!vocabulary_.contains(id) &&
          (options_.unknown_ids == UnknownIds::error || !std::in_range<std::int32_t>(id))) {
        fail(
            "{}: id {} is not in the vocabulary of {}; name the tokenizer that made it with {}, or use {} or "
            "skip",
            place(), id, vocabulary_.size(), setting("tokenizer"), setting("unknown_ids", "show"));
      }
      ids_.push_back(static_cast<TokenId>(id));
    }
    text_.clear();
    decode_any_ids(vocabulary_, ids_, options_.unknown_ids, text_, true, options_.skip_special);
    return PaddedText(text_);
  }

  // `cell` is a part of the file after the last one replaced.
  void replace(std::string_view cell, std::string_view replacement) {
    write_({copied_, cell.data()});
    write_(replacement);
    copied_ = cell.data() + cell.size();
  }

  // "row N", counted as an editor counts lines.
  std::string place_of(std::string_view part) const {
    std::size_t row = 0;
    for (std::string_view rest = file_; !rest.empty() && rest.data() <= part.data(); take_line(rest)) ++row;
    return fmt::format("row {}", row);
  }

 private:
  std::string_view file_;
  const ColumnOptions& options_;
  const Vocabulary& vocabulary_;
  const std::function<void(std::string_view)>& write_;
  const char* copied_ = file_.data();
  std::vector<std::int64_t> numbers_;
  std::vector<TokenId> ids_;
  Buffer<char> text_;
};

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
  const bool is_several_cells =
      list.find('\t') != list.npos || list.substr(1).starts_with(',');  // as in [,58,]
  return depth != 0 || is_several_cells ? 0 : list.size();
}

[[noreturn]] void fail_no_column(const csv::Header& header, std::string_view column,
                                 const CellRewriter& rewriter) {
  std::string names;
  for (const std::string_view cell : header.names) {
    if (names.size() < 200) names.append(names.empty() ? "" : ", ") += csv::value_of(cell).substr(0, 40);
  }
  fail("{}: there is no column {} among {}; give --columns those names, or numbers from 1",
       rewriter.place_of(header.from), column, names);
}

// Where the columns are given by number, the first row may be data rather than a header.
bool is_data(const csv::Header& header, const std::vector<std::string>& columns) {
  std::vector<std::int64_t> ids;
  const auto holds_ids = [&](std::size_t at) { return parse_id_list(csv::value_of(header.names[at]), ids); };
  const auto is_number = [](const std::string& column) { return csv::column_position(column).has_value(); };
  return std::ranges::all_of(columns, is_number) && std::ranges::any_of(header.positions, holds_ids);
}

void rewrite_table(std::string_view text, const std::vector<std::string>& columns, CellRewriter& rewriter) {
  const csv::Header header = csv::find_header(text, columns, {.enclosed_size = bracketed_size});
  if (header.positions.size() != columns.size())
    fail_no_column(header, columns[header.positions.size()], rewriter);
  std::map<std::size_t, std::string_view> chosen;  // in the file's order, and once each
  for (std::size_t i = 0; i < columns.size(); ++i) chosen[header.positions[i]] = columns[i];

  const std::size_t width = header.names.size();
  csv::Row row;
  for (text = is_data(header, columns) ? header.from : header.rest; !text.empty();) {
    header.dialect.take_row(text, row);
    if (csv::is_blank(row)) continue;
    // Bare commas between ids would shift the columns, and we would decode the wrong cell in silence.
    if (header.dialect.delimiter == ',' && row.size() > width &&
        !csv::is_blank(std::span(row).subspan(width))) {
      fail("{}: it has {} cells, and the first row {}; put quotes around cells that hold commas",
           rewriter.place_of(row[0]), row.size(), width);
    }
    for (const auto& [position, name] : chosen) {
      if (position >= row.size()) {
        fail("{}, column {}: the row has only {} cells; check its delimiters and quotes",
             rewriter.place_of(row[0]), name, row.size());
      }
      const std::string_view decoded = rewriter.decode(csv::value_of(row[position]), name);
      rewriter.replace(row[position], views::text_cell(decoded, header.dialect.delimiter));
    }
  }
}

// Values are passed over, not parsed, so that what Python writes beyond JSON is copied like everything else.
struct LooseObject {
  std::vector<std::string_view> parts;  // names and values in turn
  std::map<std::string_view, std::string_view> values;

  explicit LooseObject(std::string_view json) {
    if (json.starts_with('{')) parts = split_json(json);
    for (std::size_t i = 1; i < parts.size(); i += 2) values.emplace(trimmed(parts[i - 1], "\""), parts[i]);
  }

  // "a.b" reaches inside, unless a field has that very name.
  std::optional<std::string_view> find(std::string_view column) const {
    if (const auto found = values.find(column); found != values.end()) return found->second;
    const std::size_t dot = column.find('.');
    const auto outer = dot == column.npos ? std::nullopt : find(column.substr(0, dot));
    return outer ? LooseObject(*outer).find(column.substr(dot + 1)) : std::nullopt;
  }
};

void rewrite_record(std::string_view line, const std::vector<std::string>& columns, CellRewriter& rewriter) {
  const LooseObject record(line);
  if (record.parts.size() % 2 != 0 || (record.parts.empty() && trimmed(line, "{ }") != ""))
    fail("{}: this is not a JSON object; put one record on each line", rewriter.place_of(line));

  std::map<const char*, std::pair<std::string_view, std::string_view>> chosen;  // as in rewrite_table()
  for (const std::string& column : columns) {
    const std::size_t position = csv::column_position(column).value_or(SIZE_MAX);
    const auto value =
        position < record.parts.size() / 2 ? record.parts[2 * position + 1] : record.find(column);
    if (!value)
      fail("{}, column {}: the record has no such field; check --columns", rewriter.place_of(line), column);
    if (*value != "null") chosen[value->data()] = {column, *value};
  }
  for (const auto& [start, field] : chosen) {
    const auto [column, value] = field;
    rewriter.replace(value, views::json_string(rewriter.decode(trimmed(value, "\""), column)));
  }
}

// The next line that is neither blank nor a comment, or nothing.
std::string_view take_content_line(std::string_view& text) {
  while (!text.empty()) {
    const std::string_view line = trimmed(take_line(text));
    if (!line.empty() && !line.starts_with('#')) return line;
  }
  return {};
}

}  // namespace

void rewrite_columns(std::string_view file, const ColumnOptions& options, const Vocabulary& vocabulary,
                     const std::function<void(std::string_view)>& write) {
  CellRewriter rewriter(file, options, vocabulary, write);
  const std::string_view text = utf8::without_byte_order_mark(file);
  std::string_view rest = text;
  std::string_view line = take_content_line(rest);
  if (line == "[" || line.starts_with("[{"))
    fail("the file is one JSON array; make it a record a line with `jq -c '.[]'`");
  if (line.starts_with('{')) {
    for (; !line.empty(); line = take_content_line(rest)) rewrite_record(line, options.columns, rewriter);
  } else if (!trimmed(text, " \t\r\n").empty()) {
    rewrite_table(text, options.columns, rewriter);
  }
  rewriter.replace(file.substr(file.size()), "");
}

}  // namespace tessera

// Finds the cells of ids in a table or in JSON lines, and replaces them.

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/json_writer.h"
#include "base/text.h"
#include "base/utf8.h"
#include "commands/decode.h"
#include "records/csv.h"
#include "records/json/json_record.h"
#include "token_files/id_list.h"
#include "views/cells.h"

namespace tessera {
namespace {

// Is given the cells of ids, in order, and writes the file with those replaced.
class CellRewriter {
 public:
  CellRewriter(std::string_view file, const DecodeOptions& options, const Vocabulary& vocabulary,
               const std::function<void(std::string_view)>& write)
      : file_(file), options_(options), vocabulary_(vocabulary), write_(write) {}

  // The text of a list of ids, which must be a part of the file. It lasts until the next call.
  std::string_view decode(std::string_view list, std::string_view column) {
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
      if ((id == kIgnoredLabel && options_.unknown_ids != UnknownIds::show) || id == options_.input.pad_id)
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
  const DecodeOptions& options_;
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

// As 15496.0 995.0 and tensor([1, ..., 2]) do, and names such as top5 do not.
bool looks_like_numbers(std::string_view cell) {
  const std::size_t digit = cell.find_first_of("0123456789");
  if (digit == cell.npos) return false;
  return cell.find_first_not_of("0123456789+-.,e ") == cell.npos ||
         cell.substr(0, digit).find('[') != cell.npos;
}

class TableRewriter {
 public:
  TableRewriter(std::string_view text, const std::vector<std::string>& columns, CellRewriter& rewriter)
      : text_(text),
        rewriter_(rewriter),
        header_(csv::find_header(text, columns, {.enclosed_size = bracketed_size}, csv::Wanted::all)) {
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const std::optional<std::size_t> position = header_.positions[i];
      if (!position) fail_no_column(header_, columns[i], rewriter);
      chosen_[*position] = columns[i];
      by_number_ &= csv::column_position(columns[i]).has_value();
    }
  }

  void rewrite() {
    std::string_view rest = by_number_ ? first_data() : header_.rest;
    for (csv::Row row; !rest.empty();) {
      const std::string_view from = rest;
      header_.dialect.take_row(rest, row);
      const std::string_view lines = from.substr(0, from.size() - rest.size());
      if (!hides_rows(lines)) {
        rewrite_row(row);
        continue;
      }
      for (std::string_view line = lines; !line.empty(); rewrite_row(row))
        without_quotes().take_row(line, row);
    }
  }

 private:
  csv::Dialect without_quotes() const {
    return {header_.dialect.delimiter, bracketed_size, csv::Quoting::none};
  }

  // The most ids that a chosen cell has. Nothing unless the row is full and each of them is a list.
  std::optional<std::size_t> ids_in(const csv::Row& row) const {
    if (row.size() != header_.names.size()) return std::nullopt;
    std::size_t most = 0;
    for (const auto& [position, name] : chosen_) {
      std::vector<std::int64_t> ids;
      if (!parse_id_list(csv::value_of(row[position]), ids)) return std::nullopt;
      most = std::max(most, ids.size());
    }
    return most;
  }

  // Whether a quote that is plain text joins lines that are each a row with its ids. Beside commas, a single
  // number is too likely to be a part of the quoted text.
  bool hides_rows(std::string_view lines) const {
    if (trimmed(lines, "\r\n").find_first_of("\r\n") == lines.npos) return false;
    const std::size_t least = header_.dialect.delimiter == '\t' ? 1 : 2;
    csv::Row row;
    for (bool is_first = true; !lines.empty(); is_first = false) {
      without_quotes().take_row(lines, row);
      if (!csv::is_blank(row) && ids_in(row) < (is_first ? least : 0)) return false;
    }
    return true;
  }

  // Where columns are given by number, what looked like a header or a comment may be data.
  std::string_view first_data() const {
    csv::Row row;
    for (std::string_view rest = text_; rest.data() < header_.from.data();) {
      const std::string_view from = rest;
      without_quotes().take_row(rest, row);
      if (ids_in(row) > 0U) return from;
    }
    std::vector<std::int64_t> ids;
    for (const auto& [position, name] : chosen_) {
      if (parse_id_list(csv::value_of(header_.names[position]), ids)) return header_.from;
    }
    for (const auto& [position, name] : chosen_) {
      const std::string_view cell = csv::value_of(header_.names[position]);
      if (!looks_like_numbers(cell)) continue;
      fail(
          "{}, column {}: \"{}\" is neither a list of ids nor plainly a header; write ids as whole numbers, "
          "or "
          "give the columns by name",
          rewriter_.place_of(cell), name, cell.substr(0, 40));
    }
    return header_.rest;
  }

  void rewrite_row(const csv::Row& row) {
    if (csv::is_blank(row)) return;
    const std::size_t width = header_.names.size();
    // Bare commas between ids would shift the columns, and we would decode the wrong cell in silence.
    if (header_.dialect.delimiter == ',' && row.size() > width &&
        !csv::is_blank(std::span(row).subspan(width))) {
      fail("{}: it has {} cells, and the first row {}; put quotes around cells that hold commas",
           rewriter_.place_of(row[0]), row.size(), width);
    }
    for (const auto& [position, name] : chosen_) {
      if (position >= row.size()) {
        fail("{}, column {}: the row has only {} cells; check its delimiters and quotes",
             rewriter_.place_of(row[0]), name, row.size());
      }
      const std::string_view decoded = rewriter_.decode(csv::value_of(row[position]), name);
      rewriter_.replace(row[position], views::text_cell(decoded, header_.dialect.delimiter));
    }
  }

  std::string_view text_;
  CellRewriter& rewriter_;
  csv::Header header_;
  std::map<std::size_t, std::string_view> chosen_;  // by position, with what the user called them
  bool by_number_ = true;
};

void rewrite_record(std::string_view line, const std::vector<std::string>& columns, JsonRecordParser& parser,
                    CellRewriter& rewriter) {
  const Buffer<char> padded(line);
  std::span<const JsonValue> values;
  try {
    values = parser.find(padded, columns);
  } catch (const BadRecord& error) {
    fail("{}: {}", rewriter.place_of(line), error.what());
  }
  std::map<const char*, std::pair<std::string_view, std::string_view>> chosen;  // in the file's order
  for (std::size_t i = 0; i < columns.size(); ++i) {
    std::string_view value;
    if (values[i].type != JsonValue::Type::absent)
      value = line.substr(values[i].token.data() - padded.data(), values[i].token.size());
    if (const std::optional<std::size_t> position = csv::column_position(columns[i])) {
      const std::vector<std::string_view> parts = split_json(line);
      if (*position < parts.size() / 2) value = parts[2 * *position + 1];
    }
    if (value.empty())
      fail("{}, column {}: the record has no such field; check --columns", rewriter.place_of(line),
           columns[i]);
    if (value != "null") chosen[value.data()] = {columns[i], value};
  }
  for (const auto& [start, field] : chosen) {
    const auto [column, value] = field;
    rewriter.replace(value, json_string(rewriter.decode(trimmed(value, "\""), column)));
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

void rewrite_columns(std::string_view file, const std::vector<std::string>& columns,
                     const DecodeOptions& options, const Vocabulary& vocabulary,
                     const std::function<void(std::string_view)>& write) {
  CellRewriter rewriter(file, options, vocabulary, write);
  const std::string_view text = utf8::without_byte_order_mark(file);
  std::string_view rest = text;
  std::string_view line = take_content_line(rest);
  if (line == "[" || line.starts_with("[{"))
    fail("the file is one JSON array; make it a record a line with `jq -c '.[]'`");
  if (line.starts_with('{')) {
    JsonRecordParser parser;
    for (; !line.empty(); line = take_content_line(rest)) rewrite_record(line, columns, parser, rewriter);
  } else if (!trimmed(text, " \t\r\n").empty()) {
    TableRewriter(text, columns, rewriter).rewrite();
  }
  rewriter.replace(file.substr(file.size()), "");
}

}  // namespace tessera

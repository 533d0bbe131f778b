#include "records/text/csv_records.h"

#include <algorithm>

#include "base/json_writer.h"
#include "base/utf8.h"

namespace tessera {
namespace {

// Lines end with LF, or in a file that has none, with CR.
std::uint64_t lines_of(std::string_view rows) {
  const std::uint64_t count = std::ranges::count(rows, '\n');
  return count != 0 ? count : std::ranges::count(rows, '\r');
}

std::size_t filled_cells(const csv::Row& row) {
  return std::ranges::count_if(row, [](std::string_view cell) { return !cell.empty(); });
}

}  // namespace

std::shared_ptr<const CsvRecords> CsvRecords::from_start(std::string_view text, bool ends_file,
                                                         const std::string& file, const ReaderSetup& setup) {
  constexpr std::size_t kMaxHeaderBytes = 1 << 20;
  const bool is_enough = ends_file || text.size() >= kMaxHeaderBytes;
  const auto records = std::make_shared<CsvRecords>();
  if (is_enough && csv::trimmed(text, " \t\r\n").empty()) {
    records->header_size_ = text.size();
    return records;
  }
  const csv::Header header =
      csv::find_header(text.substr(0, kMaxHeaderBytes), setup.names, {}, csv::Wanted::any);
  csv::Row row;
  if (std::string_view rest = text; !is_enough) {
    // The usual header, on the first line and with a row after it, is not kept waiting.
    const bool is_first = header.from.data() == text.data() && header.positions[0];
    if (!is_first || !header.dialect.take_row(rest, row) || rest.find('\n') == rest.npos) return nullptr;
  }
  std::vector<std::string> names;
  for (const std::string_view cell : header.names) names.emplace_back(csv::value_of(cell));
  records->dialect_ = header.dialect;
  records->header_size_ = header.rest.data() - text.data();
  // Python leaves a tab in a lone column without quotes, and also a CR where rows end with LF.
  if (names.size() == 1) records->dialect_.delimiter = '\n';
  records->dialect_.cr_ends_rows = text[records->header_size_ - 1] == '\r';
  const auto is_spaced = [](std::string_view name) { return name.starts_with(' '); };
  records->has_space_after_delimiters_ = std::ranges::all_of(std::span(header.names).subspan(1), is_spaced);
  records->width_ = names.size();
  records->positions_ = header.positions;
  records->listed_columns_ = listed_names(names);
  for (std::size_t i = 0; i < setup.names.size(); ++i) {
    if (!header.positions[i]) setup.check_missing_column(i, file, records->listed_columns_);
  }
  for (std::string_view above(text.data(), header.from.data()); !above.empty();) {
    const bool is_comment = above.starts_with('#') || above.starts_with("sep=");
    header.dialect.take_row(above, row);
    records->passes_over_rows_ |= !is_comment && filled_cells(row) >= filled_cells(header.names);
  }
  return records;
}

std::size_t CsvRecords::end_of_rows(std::string_view text) const {
  csv::Row row;
  std::size_t end = 0;
  for (std::string_view rest = text; !rest.empty(); end = text.size() - rest.size()) {
    if (!dialect_.take_row(rest, row) || (rest.empty() && !text.ends_with('\n'))) break;
  }
  return end;
}

void CsvRecords::parse(PaddedText text, std::uint64_t offset, bool starts_file, bool ends_file,
                       BatchBuilder& out) const {
  std::string_view rest = text.substr(starts_file ? header_size_ : 0);
  out.place.line = lines_of({text.data(), rest.data()});
  if (starts_file && passes_over_rows_)
    out.warn("rows above the header",
             "the rows above the first that names the text's column are passed over; check its header");

  const bool is_suspect = !is_utf8(rest);
  csv::Row row;
  std::vector<JsonValue> values(positions_.size());
  while (!rest.empty()) {
    const char* const start = rest.data();
    // Before the file's end, the joiner has seen that such a quote encloses no cell.
    const bool is_closed = dialect_.take_row(rest, row) || !ends_file;
    const std::string_view raw(start, rest.data());
    const std::uint64_t lines = lines_of(raw);
    if (lines > 1 && dialect_.delimiter == '\t' && !row.back().starts_with('"') &&
        dialect_.has_full_lines(raw, width_)) {
      out.warn(
          "stray quote",
          fmt::format("a quote joins lines that each look like a row, from byte {} on; if quotes are plain "
                      "text in this file, convert it to JSON lines",
                      offset + (start - text.data())));
    }
    try {
      if (!is_closed) reject_record("a quote is not closed", "fetch the file again or fix the quote");
      const std::size_t invalid = is_suspect ? utf8::find_invalid(raw) : raw.npos;
      const bool is_blank_line = width_ > 1 && row.size() == 1 && csv::is_blank(row);
      if (filled_cells(row) != 0 && !is_blank_line)
        add_row(row,
                invalid == raw.npos ? "" : fmt::format("byte {}", offset + (start - text.data()) + invalid),
                values, out);
    } catch (const BadRecord& error) {
      out.reject(error);
    }
    out.place.line += lines;
  }
}

// `where` is empty if the row is UTF-8.
void CsvRecords::add_row(const csv::Row& row, std::string_view where, std::span<JsonValue> values,
                         BatchBuilder& out) const {
  if (row.size() < width_ || !csv::is_blank(std::span(row).subspan(width_))) {
    reject_record(fmt::format("the row has {} cell{}, and the header {}", row.size(),
                              row.size() == 1 ? "" : "s", width_),
                  "check its delimiters and quotes");
  }
  PaddedText text;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::optional<std::size_t> position = positions_[i];
    if (!position) {
      values[i] = {JsonValue::Type::absent, out.copy(listed_columns_)};
      continue;
    }
    std::string_view raw = row[*position];
    if (has_space_after_delimiters_ && *position != 0 && raw.starts_with(' ')) raw.remove_prefix(1);
    PaddedText cell = out.keep(csv::unquote(raw, out.room(raw.size())));
    if (!where.empty() && !is_utf8(cell)) cell = out.repair(cell, where);
    values[i] = {JsonValue::Type::string};
    if (i == 0) {
      text = cell;
    } else {
      Buffer<char> json;
      append_json_string(json, cell);
      values[i].token = out.copy(PaddedText(json));
    }
  }
  out.add(text, values);
}

}  // namespace tessera

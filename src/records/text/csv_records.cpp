#include "records/text/csv_records.h"

#include <algorithm>

#include "base/text.h"
#include "base/utf8.h"
#include "records/text/misreading.h"

namespace tessera {
namespace {

// Lines end with LF, or in a file that has none, with CR.
std::uint64_t lines_of(std::string_view rows) {
  const std::uint64_t count = std::ranges::count(rows, '\n');
  return count != 0 ? count : std::ranges::count(rows, '\r');
}

// A row of empty cells is none, but one with "" is.
bool is_empty_row(const csv::Row& row, std::size_t width) {
  return std::ranges::all_of(row, &std::string_view::empty) ||
         (row.size() == 1 && width > 1 && csv::is_blank(row));
}

}  // namespace

std::shared_ptr<const CsvRecords> CsvRecords::from_start(std::string_view text, bool ends_file,
                                                         const CorpusFile& file, const ReaderSetup& setup) {
  constexpr std::size_t kMaxHeaderBytes = 1 << 20;
  const bool is_enough = ends_file || text.size() >= kMaxHeaderBytes;
  const auto records = std::make_shared<CsvRecords>();
  if (is_enough && trimmed(text, " \t\r\n").empty()) {
    records->header_size_ = text.size();
    return records;
  }
  const csv::Dialect dialect{.quoting = setup.corpus.options().quoting.value_or(csv::Quoting::doubled)};
  const csv::Header header =
      csv::find_header(text.substr(0, kMaxHeaderBytes), setup.record_names, dialect, csv::Wanted::any);
  if (std::string_view rest = header.rest; !is_enough) {
    // The usual header, on the first line and with a row after it, is not kept waiting.
    csv::Row row;
    const bool is_first = header.from.data() == text.data() && header.positions[0] && !text.starts_with('#');
    if (!is_first || header.dialect.take_row(rest, row) != csv::Flaw::none || row.back().end() == text.end())
      return nullptr;
  }
  if (header.rest.empty() && text.size() >= kMaxHeaderBytes)
    fail("{}: the header does not end within the limit of {} MiB; check that the file is a table", file.name,
         kMaxHeaderBytes >> 20);
  if (const auto cause = header.positions[0] ? std::nullopt : misreading(file, text, ends_file))
    fail("{}: {}", file.name, *cause);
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
  const auto has_column = [&](std::size_t i) { return header.positions[i].has_value(); };
  const bool has_conversations =
      (setup.corpus.options().field || !has_column(0)) && setup.has_conversation_columns(has_column);
  if (!has_conversations) records->positions_.resize(setup.names.size());
  for (std::size_t i = has_conversations ? 1 : 0; i < setup.names.size(); ++i) {
    if (!has_column(i)) setup.check_missing_column(i, file.name, records->listed_columns_);
  }
  return records;
}

std::size_t CsvRecords::end_of_rows(std::string_view text) const {
  csv::Row row;
  std::size_t end = 0;
  for (std::string_view rest = text; !rest.empty(); end = text.size() - rest.size()) {
    const bool is_open = dialect_.take_row(rest, row) == csv::Flaw::open_quote;
    if (is_open || (rest.empty() && (!text.ends_with('\n') || row.back().end() == text.end()))) break;
  }
  return end;
}

void CsvRecords::parse(PaddedText text, std::uint64_t offset, bool starts_file, bool ends_file,
                       BatchBuilder& out) const {
  std::string_view rest = text.substr(starts_file ? header_size_ : 0);
  out.place.line = lines_of({text.data(), rest.data()});
  const bool is_suspect = !is_utf8(rest);
  csv::Row row;
  std::vector<JsonValue> values(positions_.size());
  Buffer<char> json;
  while (!rest.empty()) {
    const char* const start = rest.data();
    csv::Flaw flaw = dialect_.take_row(rest, row);
    // Before the file's end, the joiner has seen that quote close in a later chunk.
    if (flaw == csv::Flaw::open_quote && !ends_file) flaw = csv::Flaw::stray_quote;
    const std::string_view raw(start, rest.data());
    try {
      check_quotes(row, raw, flaw, out);
      const std::size_t invalid = is_suspect ? utf8::find_invalid(raw) : raw.npos;
      const std::string where =
          invalid == raw.npos ? "" : fmt::format("byte {}", offset + (start - text.data()) + invalid);
      if (!is_empty_row(row, width_)) add_row(row, where, values, json, out);
    } catch (const BadRecord& error) {
      out.reject(error);
    }
    out.place.line += lines_of(raw);
  }
}

// Where the file follows another rule than the default, skipping rows would not make the others right.
void CsvRecords::check_quotes(const csv::Row& row, std::string_view raw, csv::Flaw flaw,
                              BatchBuilder& out) const {
  if (flaw == csv::Flaw::open_quote) {
    reject_record("a quote is not closed", fmt::format("fix the file, or say how it quotes with {} or none",
                                                       setting("quoting", "backslash")));
  }
  if (out.options().quoting) {
    if (flaw != csv::Flaw::none) reject_record("a quote closes before the end of its cell");
    return;
  }
  const auto has_escape = [](std::string_view cell) {
    return !trimmed(cell).starts_with('"') && cell.find("\\\"") != cell.npos;
  };
  if (flaw != csv::Flaw::none || std::ranges::any_of(row, has_escape)) {
    out.refuse(fmt::format(
        "its quotes are not doubled as RFC 4180 has it; give {} if the file writes them as \\\", or "
        "{} if they are plain text",
        setting("quoting", "backslash"), setting("quoting", "none")));
  }
  if (dialect_.delimiter == '\t' && joins_rows(raw)) {
    out.refuse(
        fmt::format("a quote joins lines that each look like a row; give {} if quotes are plain text in this "
                    "file, or else {}",
                    setting("quoting", "none"), setting("quoting", "double")));
  }
}

// Whether there are several lines that, with quotes as plain text, are all as wide as the table and have
// their numbers in the same columns.
bool CsvRecords::joins_rows(std::string_view raw) const {
  if (raw.find('\n') >= raw.size() - 1 || raw.find("\"\"") != raw.npos) return false;
  const csv::Dialect plain{'\t', nullptr, csv::Quoting::none, dialect_.cr_ends_rows};
  csv::Row first;
  plain.take_row(raw, first);
  for (csv::Row row; !raw.empty();) {
    plain.take_row(raw, row);
    if (row.size() != width_ || row[0].empty() ||
        !std::ranges::equal(row, first, {}, csv::is_number, csv::is_number))
      return false;
  }
  return true;
}

// `where` is empty if the row is UTF-8. `values` and `json` are only room to work in.
void CsvRecords::add_row(const csv::Row& row, std::string_view where, std::span<JsonValue> values,
                         Buffer<char>& json, BatchBuilder& out) const {
  if (row.size() < width_ || !csv::is_blank(std::span(row).subspan(width_))) {
    reject_record(fmt::format("the row has {} cell{}, and the header {}", row.size(),
                              row.size() == 1 ? "" : "s", width_),
                  "check its delimiters, and " + setting("quoting"));
  }
  PaddedText text;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::optional<std::size_t> position = positions_[i];
    if (!position) {
      values[i] = {JsonValue::Type::absent, listed_columns_};
      continue;
    }
    std::string_view raw = row[*position];
    if (has_space_after_delimiters_ && *position != 0 && raw.starts_with(' ')) raw.remove_prefix(1);
    PaddedText cell = out.keep(dialect_.unquote(raw, out.room(raw.size())));
    if (!where.empty() && !is_utf8(cell)) cell = out.repair(cell, where);
    values[i] = {JsonValue::Type::string};
    if (i == 0) {
      text = cell;
      continue;
    }
    if (!where.empty() && !out.is_kept(i) && !is_utf8(cell)) reject_invalid_utf8(out.record_names()[i]);
    json.clear();
    JsonValue::append_string(json, cell);
    values[i].token = out.copy(PaddedText(json));
  }
  out.add_record(text, values);
}

}  // namespace tessera

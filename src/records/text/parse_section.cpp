#include <algorithm>

#include "base/utf8.h"
#include "records/text/chunk.h"
#include "records/text/delimiter.h"
#include "streams/unpack.h"

namespace tessera {
namespace {

std::uint64_t newlines(std::string_view text) { return std::count(text.begin(), text.end(), '\n'); }

std::string first_invalid_byte(std::string_view text, std::uint64_t offset) {
  return fmt::format("byte {}", offset + utf8::find_invalid(text));
}

void add_json_record(PaddedText record, std::uint64_t offset, JsonRecordParser& json, BatchBuilder& out) {
  try {
    const std::span<JsonValue> values = json.find(record, out.names());
    for (JsonValue& value : values) {
      if (value.type == JsonValue::Type::absent && (!out.needs_text() || &value == values.data())) {
        value.token = out.copy(json.list_fields(record));
      } else if (!json.was_utf8() && !is_utf8(value.token)) {
        value.token = out.repair(value.token, first_invalid_byte(record, offset));
      }
    }
    const JsonValue& text = values.front();
    if (out.needs_text()) text.require(JsonValue::Type::string, out.names().front());
    const bool has_text = text.type == JsonValue::Type::string;
    out.add(has_text ? out.keep(text.unescape(out.room(text.token.size()))) : PaddedText(), values);
  } catch (const BadRecord& error) {
    out.reject(error);
  }
}

// Most of its characters have a zero in the same half, as Latin text in UTF-16 does. Returns the encoding.
std::string_view unmarked_utf16(std::string_view head) {
  std::size_t zeros[2] = {};
  for (std::size_t i = 0; i < head.size(); ++i) zeros[i % 2] += head[i] == '\0';
  const auto [few, many] = std::minmax(zeros[0], zeros[1]);
  if (many < 2 || 16 * many < head.size() || 8 * few > many) return "";
  return zeros[0] > zeros[1] ? "UTF-16BE" : "UTF-16LE";
}

bool starts_json_records(std::string_view text, bool ends_file) {
  if (text.starts_with("[{\"")) return true;
  const std::string_view line = csv::trimmed(text.substr(0, text.find('\n')), " \r");
  const bool is_whole = ends_file || text.find('\n') != text.npos;
  return line.starts_with("{\"") && line.find("\":") != line.npos && (line.ends_with('}') || !is_whole);
}

// Likely mistakes that show at the start of a file. Such a file is still read as the options say.
void warn_if_misread(std::string_view text, bool ends_file, Layout layout, BatchBuilder& out) {
  const std::string_view head = text.substr(0, 256);
  const std::string extension = content_extension(out.file().path);
  const bool has_zeros = head.find('\0') != head.npos;
  if (has_zeros && extension == ".bin") {
    out.warn("ids", "this looks like a token file, and is read as text; tessera decode gives its text");
  } else if (has_zeros && !unmarked_utf16(head).empty()) {
    out.warn(
        "UTF-16",
        fmt::format("this looks like UTF-16 with no byte-order mark, and is read as UTF-8; convert it with: "
                    "iconv -f {} -t UTF-8",
                    unmarked_utf16(head)));
  }
  if (layout == Layout::lines && text.find('\n') >= text.size() - 1 &&
      csv::trimmed(text, "\r\n").find('\r') != text.npos)
    out.warn("CR", fmt::format("its lines end with CR alone, and are read as one; use {}",
                               setting("separator", "$'\\r'")));
  if (layout != Layout::whole) return;
  const bool is_csv = extension == ".csv" || extension == ".tsv";
  if (!is_csv && !starts_json_records(text, ends_file)) return;
  out.warn("records",
           fmt::format("this looks like {}, and is read as one document, syntax included; use {} or {}",
                       is_csv ? "a table" : "JSON records", setting(is_csv ? "csv" : "jsonl"),
                       setting("field", "NAME")));
}

}  // namespace

void parse_section(PaddedText text, const Chunk::Section& section, Layout layout, JsonRecordParser& json,
                   BatchBuilder& out) {
  out.place = {section.file, 0};
  if (section.starts_text && !out.file().path.empty()) warn_if_misread(text, section.ends_file, layout, out);
  if (section.csv)
    return section.csv->parse(text, section.offset, section.starts_text, section.ends_file, out);

  // Parsing a record checks it. Other text is checked in one go, which short lines need to be quick.
  const bool is_suspect = layout != Layout::json && !out.options().binary && !is_utf8(text);
  const auto offset_of = [&](std::string_view part) { return section.offset + (part.data() - text.data()); };
  const auto add_text = [&](PaddedText part, bool starts, bool ends) {
    if (is_suspect && !is_utf8(part)) part = out.repair(part, first_invalid_byte(part, offset_of(part)));
    out.add(part, {}, starts, ends);
  };
  if (layout == Layout::whole) return add_text(text, section.starts_document, section.ends_file);

  const bool is_one_line = section.delimiter == "\n";
  bool starts = section.starts_document;
  for (std::size_t at = 0; at < text.size() || !starts; starts = true) {
    const std::size_t end = find_delimiter(text, section.delimiter, at);
    const bool is_delimited = end != std::string_view::npos;
    const std::size_t next = is_delimited ? end + section.delimiter.size() : text.size();
    const std::uint64_t next_line =
        out.place.line + (is_one_line ? is_delimited : newlines(text.substr(at, next - at)));
    PaddedText document = text.substr(at, end - at);
    if (layout != Layout::json) {
      if (layout == Layout::lines && is_delimited && document.ends_with('\r')) document.remove_suffix(1);
      add_text(document, starts, is_delimited || section.ends_file);
    } else if (const std::size_t first = document.find_first_not_of(kJsonSpace); first != document.npos) {
      out.place.line += newlines(document.substr(0, first));
      // Files that were joined with cat have their byte-order marks in the middle.
      document = PaddedText::assume(utf8::without_byte_order_mark(document.substr(first)));
      add_json_record(document, offset_of(document), json, out);
    }
    out.place.line = next_line;
    at = next;
  }
}

}  // namespace tessera

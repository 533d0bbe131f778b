#include <algorithm>

#include "base/utf8.h"
#include "records/text/chunk.h"
#include "records/text/delimiter.h"
#include "records/text/misreading.h"

namespace tessera {
namespace {

std::uint64_t newlines(std::string_view text) { return std::count(text.begin(), text.end(), '\n'); }

std::string first_invalid_byte(std::string_view text, std::uint64_t offset) {
  return fmt::format("byte {}", offset + utf8::find_invalid(text));
}

}  // namespace

void add_json_record(PaddedText record, std::uint64_t offset, JsonRecordParser& json, BatchBuilder& out) {
  try {
    // A conversation's fields are looked for at once only after another, so neither kind is parsed twice.
    const bool follows_conversation =
        !out.batch.texts.empty() && out.batch.conversations.size() == out.batch.texts.size();
    std::span<JsonValue> values = json.find(record, follows_conversation ? out.record_names() : out.names());
    if (!out.may_be_conversation(values[0])) {
      values = values.first(out.names().size());
    } else if (!follows_conversation) {
      values = json.find(record, out.record_names());
    }
    for (JsonValue& value : values) {
      if (value.type == JsonValue::Type::absent) {
        value.token = record;
      } else if (!json.was_utf8() && !is_utf8(value.token)) {
        value.token = out.repair(value.token, first_invalid_byte(record, offset));
      }
    }
    const JsonValue& text = values.front();
    const bool has_text = text.type == JsonValue::Type::string;
    out.add_record(has_text ? out.keep(text.unescape(out.room(text.token.size()))) : PaddedText(), values);
  } catch (const BadRecord& error) {
    out.reject(error);
  }
}

void parse_section(PaddedText text, const Chunk::Section& section, Layout layout, JsonRecordParser& json,
                   BatchBuilder& out) {
  out.place = {section.file, 0};
  if (section.starts_text && !out.file().path.empty() && !out.options().binary) {
    if (const auto cause = misreading(out.file(), text, section.ends_file))
      fail("{}: {}", out.file().name, *cause);
  }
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

  const bool is_one_line = section.delimiter == "\n" || section.delimiter == "\r";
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
      document.remove_prefix(std::min(document.find_first_not_of(kJsonSpace), document.size()));
      add_json_record(document, offset_of(document), json, out);
    }
    out.place.line = next_line;
    at = next;
  }
}

}  // namespace tessera

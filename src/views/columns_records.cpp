// Finding the fields of JSONL records. Values are passed over, not parsed, so that what Python writes beyond
// JSON (NaN, lone surrogates) is copied like everything else.
#include <algorithm>
#include <map>

#include "base/error.h"
#include "views/cells.h"
#include "views/columns.h"

namespace tessera::views {
namespace {

struct Field {
  std::string_view key;    // without its quotes
  std::string_view value;  // as it stands
};

// Up to the first of `stops` that is in no string and no bracket; npos if there is none.
std::size_t find_outside(std::string_view json, std::string_view stops) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < json.size(); ++at) {
    const char c = json[at];
    if (in_string) {
      at += c == '\\' ? 1 : 0;
      in_string = c != '"';
    } else if (depth == 0 && stops.find(c) != stops.npos) {
      return at;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      if (depth-- == 0) break;
    } else {
      in_string = c == '"';
    }
  }
  return json.npos;
}

std::optional<std::vector<Field>> fields_of(std::string_view object) {
  if (!object.starts_with('{')) return std::nullopt;
  std::vector<Field> fields;
  for (std::string_view rest = trimmed(object.substr(1)); rest != "}";) {
    const std::size_t end = find_outside(rest, ",}");
    const std::size_t colon = find_outside(rest.substr(0, end), ":");
    if (end == rest.npos || colon == rest.npos) return std::nullopt;
    fields.push_back(
        {trimmed(trimmed(rest.substr(0, colon)), "\""), trimmed(rest.substr(colon + 1, end - colon - 1))});
    rest = trimmed(rest.substr(rest[end] == ',' ? end + 1 : end));
  }
  return fields;
}

// "a.b" reaches inside, unless a field has that very name.
std::optional<std::string_view> find_value(const std::vector<Field>& fields, std::string_view column) {
  if (const auto found = std::ranges::find(fields, column, &Field::key); found != fields.end())
    return found->value;
  const std::size_t dot = column.find('.');
  const auto outer = dot == column.npos ? std::nullopt : find_value(fields, column.substr(0, dot));
  const auto inner = outer ? fields_of(*outer) : std::nullopt;
  return inner ? find_value(*inner, column.substr(dot + 1)) : std::nullopt;
}

void rewrite_record(std::string_view line, const std::vector<std::string>& columns, CellRewriter& rewriter) {
  const auto fields = fields_of(line);
  if (!fields) fail("{}: this is not a JSON object; put one record on each line", rewriter.place_of(line));

  std::map<const char*, Field> chosen;  // in the file's order, and once each
  for (const std::string& column : columns) {
    const std::size_t position = column_position(column).value_or(fields->size());
    const auto value = position < fields->size() ? (*fields)[position].value : find_value(*fields, column);
    if (!value)
      fail("{}, column {}: the record has no such field; check --columns", rewriter.place_of(line), column);
    if (*value != "null") chosen[value->data()] = {column, *value};
  }
  for (const auto& [start, field] : chosen) {
    rewriter.replace(field.value, json_string(rewriter.decode(trimmed(field.value, "\""), field.key)));
  }
}

}  // namespace

void rewrite_records(std::string_view text, const std::vector<std::string>& columns, CellRewriter& rewriter) {
  while (!text.empty()) {
    const std::string_view line = trimmed(take_line(text));
    if (!line.empty() && !line.starts_with('#')) rewrite_record(line, columns, rewriter);
  }
}

}  // namespace tessera::views

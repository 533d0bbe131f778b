#include "records/documents.h"

#include <algorithm>

#include "base/parse_number.h"

namespace tessera {
namespace {

std::string string_of(const JsonValue& value, std::string_view field, std::string_view advice = {}) {
  value.require(JsonValue::Type::string, field, advice);
  Buffer<char> text(value.token.size());
  return {text.data(), value.unescape(text.data())};
}

}  // namespace

const JsonValue& Document::value(std::string_view field) const {
  return batch.values[index * names.size() + (std::ranges::find(names, field) - names.begin())];
}

PaddedText Document::text() const {
  if (is_record() && !batch.values.empty())
    value(names[0]).require(JsonValue::Type::string, names[0], advice);
  return batch.texts[index];
}

std::string Document::string(std::string_view field) const { return string_of(value(field), field, advice); }

std::vector<std::string> Document::strings(std::string_view field, std::size_t max) const {
  value(field).require(JsonValue::Type::list, field, advice);
  std::vector<std::string> texts;
  for (const std::string_view element : split_json(value(field).token, max + 1))
    texts.push_back(string_of(JsonValue::of(element), field));
  return texts;
}

double Document::number(std::string_view field) const {
  const auto [type, token] = value(field);
  if (type != JsonValue::Type::absent) {
    const std::string_view digits = token.starts_with('"') ? token.substr(1, token.size() - 2) : token;
    if (const std::optional<double> number = parse_number<double>(digits)) return *number;
  }
  value(field).require(JsonValue::Type::number, field, advice);
  reject_record(fmt::format("\"{}\" is out of range", field));
}

}  // namespace tessera

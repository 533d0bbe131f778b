// Records that are conversations, which become documents as they are parsed.
#include <algorithm>
#include <memory>

#include "records/format_reader.h"
#include "records/json/json_framing.h"

namespace tessera {
namespace {

// Under these names, a string may hold the messages as JSON. Under any other it is text, whatever it holds.
bool names_messages(const InputOptions& options) {
  return options.field == "messages" || options.field == "conversations";
}

}  // namespace

bool BatchBuilder::may_be_conversation(const JsonValue& text) const {
  if (setup_.request.conversations == nullptr) return false;
  if (!options().field) return text.type <= JsonValue::Type::null;
  if (text.type == JsonValue::Type::string) return names_messages(options());
  return text.type == JsonValue::Type::list && starts_list_of_objects(text.token);
}

bool BatchBuilder::add_conversation(std::string_view text, std::span<JsonValue> values) {
  const bool is_string = values[0].type == JsonValue::Type::string;
  if (is_string && !starts_list_of_objects(text)) return false;
  const auto other = std::ranges::find(names_, setup_.request.no_conversation_with);
  if (other != names_.end() && values[other - names_.begin()].type > JsonValue::Type::null) return false;
  chat::Record record{.is_from_table = file().layout == Layout::table};
  for (std::size_t i = 0; i < record.json.size(); ++i) {
    const JsonValue& value = values[names_.size() + i];
    if (value.type != JsonValue::Type::absent) record.json[i] = value.token;
  }
  if (options().field) record.json[chat::Record::messages] = is_string ? text : values[0].token;
  if (!record.is_conversation()) return false;
  if (strips_)
    fail_usage("{}: a conversation is as its template writes it; drop {}", file().name, setting("strip"));
  for (std::size_t i = 0; i < record.json.size(); ++i) {
    if (!is_utf8(record.json[i]))
      reject_invalid_utf8(options().field.value_or(setup_.record_names[names_.size() + i]));
  }

  chat::Rendered rendered;
  try {
    if (!*renderer) *renderer = std::make_unique<chat::Renderer>(*setup_.request.conversations);
    rendered = (*renderer)->render(record);
  } catch (const chat::BadConversation& error) {
    reject_record(error.what());
  }
  rendered.text = copy(rendered.text);
  rendered.from_record = copy(rendered.from_record);
  rendered.trained = copy(rendered.trained);
  while (batch.conversations.size() < batch.texts.size()) batch.conversations.push_back(std::nullopt);
  batch.conversations.push_back(rendered);
  values[0] = {JsonValue::Type::string};
  add(rendered.text, values.first(names_.size()));
  return true;
}

std::span<const chat::Range> BatchBuilder::copy(std::span<const chat::Range> ranges) {
  std::size_t space = ranges.size_bytes() + alignof(chat::Range);
  void* start = room(space);
  auto* const first =
      static_cast<chat::Range*>(std::align(alignof(chat::Range), ranges.size_bytes(), start, space));
  keep(reinterpret_cast<const char*>(std::uninitialized_copy(ranges.begin(), ranges.end(), first)));
  return {first, ranges.size()};
}

bool ReaderSetup::has_conversation_columns(const std::function<bool(std::size_t)>& has_column) const {
  chat::Record record;
  for (std::size_t i = names.size(); i < record_names.size(); ++i)
    record.json[i - names.size()] = has_column(i) ? "[]" : "";
  return corpus.options().field ? has_column(0) && names_messages(corpus.options())
                                : record.is_conversation();
}

}  // namespace tessera

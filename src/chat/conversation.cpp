// The layouts of records. messages.cpp has the forms of one message.
#include "chat/conversation.h"

#include <algorithm>

#include "chat/record_values.h"

namespace tessera::chat {

using jinja::Entry;
using jinja::Type;
using jinja::Value;

bool is_free_variable(std::string_view name) { return name != "messages" && name != "add_generation_prompt"; }

void ConversationReader::start(const Record& record) {
  record_ = &record;
  arena_.clear();
  conversation_.dicts.clear();
  conversation_.messages.clear();
  conversation_.size = 0;
  for (const std::string_view json : record.json) conversation_.size += json.size();
  if (conversation_.size > std::size_t{1} << 30) reject("the conversation is past the limit of 1 GiB");
  if (is_plain()) return;
  read_tools();
  read_variables();
}

bool ConversationReader::is_plain() const {
  return !record_->has(Record::messages) && !record_->has(Record::conversations) &&
         record_->json[Record::prompt].starts_with('"') && record_->json[Record::completion].starts_with('"');
}

Value ConversationReader::field(Record::Field name) {
  if (!record_->has(name)) return Value::missing();
  std::optional<Value> value = json_.read(record_->json[name], arena_);
  if (!value) reject("\"{}\" {}", Record::kNames[name], json_.problem());
  if (record_->is_from_table) change_all(*value, without_nulls);
  return *value;
}

std::string_view ConversationReader::text(Record::Field name) {
  const Value value = field(name).or_else(Value::string(""));
  if (!value.is_string()) reject("\"{}\" is {}, not a string", Record::kNames[name], type_name(value));
  return value.text();
}

// Tables have no type for data of any shape, so datasets often store it as a string of JSON.
Value ConversationReader::decoded(Value value, std::string_view what) {
  if (!value.is_string()) return value;
  if (value.size() == 0) return Value::missing();
  const std::optional<Value> inner = json_.read(value.text(), arena_);
  if (!inner) reject("\"{}\" is a string that {}", what, json_.problem());
  return *inner;
}

Value ConversationReader::list_of_objects(Value value, std::string_view what) {
  const Value list = decoded(value, what);
  if (!list.is_given()) return Value::missing();
  if (!list.is(Type::list)) reject("\"{}\" is {}, not a list", what, type_name(list));
  for (Value& item : writable(list.items())) {
    if (item.is_string() && item.text().starts_with('{')) item = decoded(item, what);
    if (!item.is(Type::dict)) reject("\"{}\" holds {}, not an object", what, type_name(item));
  }
  return list;
}

// The dict with this value for the key, or without the key if the value is missing.
Value ConversationReader::with(Value dict, std::string_view key, Value value) {
  jinja::ArenaList<Entry> entries(arena_, dict.size() + 1);
  for (const Entry& entry : dict.entries()) {
    if (entry.key.text() != key) {
      entries.push_back(entry);
    } else if (!value.is(Type::missing)) {
      entries.push_back({entry.key, std::exchange(value, Value::missing())});
    }
  }
  if (!value.is(Type::missing)) entries.push_back({Value::string(key), value});
  return Value::dict(entries.span());
}

Value ConversationReader::dict(std::initializer_list<Entry> entries) {
  return Value::dict(arena_.copy<Entry>(entries));
}

Value ConversationReader::joined(std::span<const Value> strings, std::string_view separator) {
  std::string all;
  for (const Value& each : strings) all.append(&each == strings.data() ? "" : separator).append(each.text());
  return Value::string(arena_.copy(all));
}

void ConversationReader::read_tools() {
  Value tools = list_of_objects(field(Record::tools), "tools").or_else(Value::none());
  for (Value& tool : writable(tools.items())) {
    const Value function = member(tool, "function").or_else(tool);
    const Value parameters = member(function, "parameters");
    if (!parameters.is_string()) continue;
    const Value changed = with(function, "parameters", decoded(parameters, "parameters"));
    tool = tool.find("function") != nullptr ? with(tool, "function", changed) : changed;
  }
  set_origin(tools, kOutsideMessages);
  conversation_.tools = tools;
}

void ConversationReader::read_variables() {
  Value variables = without_nulls(decoded(field(Record::chat_template_kwargs), "chat_template_kwargs"));
  if (!variables.is_given()) variables = Value::dict({});
  if (!variables.is(Type::dict))
    reject("\"chat_template_kwargs\" is {}, not an object", type_name(variables));
  for (const Entry& entry : variables.entries()) {
    if (!is_free_variable(entry.key.text()))
      reject("\"chat_template_kwargs\" cannot set {}", entry.key.text());
  }
  set_origin(variables, kOutsideMessages);
  conversation_.variables = variables.entries();
  conversation_.variables_json = record_->json[Record::chat_template_kwargs];
}

void ConversationReader::read_messages(const MessageForms& forms, TrainOn train_on) {
  forms_ = &forms;
  std::vector<Conversation::Message>& messages = conversation_.messages;
  if (record_->has(Record::messages) || record_->has(Record::conversations)) {
    read_list(record_->has(Record::messages) ? Record::messages : Record::conversations);
  } else if (record_->has(Record::prompt) && record_->has(Record::completion)) {
    if (!record_->json[Record::prompt].starts_with('[') ||
        !record_->json[Record::completion].starts_with('['))
      reject("\"prompt\" and \"completion\" are not both strings or both lists of messages");
    read_list(Record::prompt);
    for (Conversation::Message& message : messages) message.is_trained = false;
    read_list(Record::completion);
  } else {
    read_alpaca();
  }
  if (messages.empty()) reject("the conversation has no messages");
  if (train_on != TrainOn::last) return;
  const auto last =
      std::ranges::find(messages.rbegin(), messages.rend(), Role::assistant, &Conversation::Message::role);
  for (auto each = last; each != messages.rend(); ++each) each->is_trained &= each == last;
}

void ConversationReader::read_list(Record::Field name) {
  const Value list = list_of_objects(field(name), Record::kNames[name]);
  for (const Value stored : list.items()) {
    const Value message = from_sharegpt(without_nulls(stored));
    const Value role = member(message, "role");
    const bool is_system = role.is_string() && (role.text() == "system" || role.text() == "developer");
    if (conversation_.messages.empty() && !is_system) read_system();
    add(message);
  }
}

void ConversationReader::read_system() {
  if (const std::string_view system = text(Record::system); !system.empty())
    add("system", Value::string(system));
}

void ConversationReader::read_alpaca() {
  read_system();
  const Value history = decoded(field(Record::history), "history");
  if (history.is_given() && !history.is(Type::list))
    reject("\"history\" is {}, not a list", type_name(history));
  for (const Value pair : history.items()) {
    if (!pair.is(Type::list) || pair.size() != 2) reject("\"history\" is not a list of pairs");
    add("user", pair.items()[0]);
    add("assistant", pair.items()[1]);
  }
  const Value request[] = {Value::string(text(Record::instruction)), Value::string(text(Record::input))};
  add("user", request[1].size() == 0 ? request[0] : joined(request, "\n"));
  add("assistant", Value::string(text(Record::output)));
}

}  // namespace tessera::chat

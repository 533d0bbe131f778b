// One message, from the form in which it was stored to the form that the template takes.
#include <algorithm>

#include "chat/conversation.h"
#include "chat/record_values.h"

namespace tessera::chat {

using jinja::Entry;
using jinja::Type;
using jinja::Value;

namespace {

bool is_one_of(Value value, std::initializer_list<std::string_view> words) {
  return value.is_string() && std::ranges::find(words, value.text()) != words.end();
}

Role role_of(Value name) {
  if (is_one_of(name, {"user", "human"})) return Role::user;
  if (is_one_of(name, {"assistant", "gpt", "model"})) return Role::assistant;
  if (is_one_of(name, {"system", "developer"})) return Role::system;
  return is_one_of(name, {"tool", "ipython", "function", "observation"}) ? Role::tool : Role::other;
}

// Templates make special tokens of a role, as in '<|' + role + '|>', so a plain word counts as their own
// text.
bool is_plain_word(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z'); });
}

bool is_text_part(Value part) {
  return member(part, "text").is_string() && is_one_of(member(part, "type").or_else(Value::string("text")),
                                                       {"text", "input_text", "output_text"});
}

bool is_media_part(Value part) {
  const Value type = member(part, "type");
  return std::ranges::any_of(std::array{"image", "audio", "video"}, [&](std::string_view kind) {
    return type.is_string() && type.text().find(kind) != std::string_view::npos;
  });
}

bool is_trained(Value message, std::size_t number) {
  const Value weight = member(message, "weight");
  if (!weight.is_given()) return true;
  if (!weight.is_number() || (weight.as_real() != 0 && weight.as_real() != 1))
    reject("the weight of message {} is neither 0 nor 1", number);
  return weight.as_real() == 1;
}

}  // namespace

Value ConversationReader::from_sharegpt(Value message) {
  const Value from = member(message, "from");
  if (!from.is_given() || member(message, "role").is_given()) return message;
  const Value value = member(message, "value").or_else(member(message, "content"));
  const auto as = [&](Value role) {
    return with(with(with(message, "from", Value::missing()), "value", Value::missing()), "role", role);
  };
  if (is_one_of(from, {"function_call"})) {
    const Value called = decoded(value, "value");
    const std::span<Value> calls =
        arena_.copy(called.is(Type::list) ? called.items() : std::span(&called, 1));
    for (Value& call : calls) {
      if (!member(call, "name").is_string()) reject("a function_call has no \"name\"");
      call = dict({{Value::string("type"), Value::string("function")}, {Value::string("function"), call}});
    }
    return with(with(as(Value::string("assistant")), "content", Value::string("")), "tool_calls",
                Value::list(calls));
  }
  if (is_one_of(from, {"chatgpt", "bing", "bard"}))
    return with(as(Value::string("assistant")), "content", value);
  if (is_one_of(from, {"observation", "function_response"}))
    return with(as(Value::string("tool")), "content", value);
  if (role_of(from) == Role::other)
    reject("a message is from {}, not human, gpt, system or tool",
           from.is_string() ? from.text().substr(0, 40) : type_name(from));
  return with(as(from), "content", value);
}

void ConversationReader::add(std::string_view role, Value content) {
  add(dict({{Value::string("role"), Value::string(role)}, {Value::string("content"), content}}));
}

void ConversationReader::add(Value message) {
  const std::size_t index = conversation_.messages.size();
  if (index == kMaxMessages) reject("the conversation is past the limit of {} messages", kMaxMessages);
  const Value name = member(message, "role");
  if (!name.is_string()) reject("message {} has no \"role\" or \"from\" that is a string", index + 1);
  const Role role = role_of(name);
  message = with_content(with_tool_calls(message), role);

  const auto origin = static_cast<jinja::Origin>(kFirstMessage + index);
  for (Entry& entry : writable(message.entries())) {
    const std::string_view key = entry.key.text();
    set_origin(entry.key, origin);
    if (key == "role" && is_plain_word(name.text())) {
      const std::string_view word = role == Role::user        ? "user"
                                    : role == Role::assistant ? "assistant"
                                                              : name.text();
      entry.value = Value::role(word, origin);
    } else if (key == "tool_responses" && entry.value.is(Type::list)) {
      set_origin(entry.value, kToolResponses);
      for (Value& each : writable(entry.value.items())) {
        if (each.is(Type::dict)) each = Value::dict(each.entries(), kToolResponses);
      }
    } else {
      set_origin(entry.value, origin);
    }
  }
  conversation_.dicts.push_back(Value::dict(message.entries(), origin));
  conversation_.messages.push_back({role, role == Role::assistant && is_trained(message, index + 1)});
}

Value ConversationReader::with_content(Value message, Role role) {
  using Form = MessageForms::Content;
  const std::size_t number = conversation_.messages.size() + 1;
  const Form form = forms_->content[static_cast<std::size_t>(role)];
  Value content = member(message, "content");
  if (!content.is_given()) {
    const auto has = [&](const char* key) { return member(message, key).is_given(); };
    if (std::ranges::none_of(
            std::array{"tool_calls", "function_call", "reasoning_content", "reasoning", "thinking", "tools"},
            has))
      reject("message {} has no \"content\"", number);
    if (forms_->no_content == MessageForms::NoContent::absent) return message;
    if (forms_->no_content == MessageForms::NoContent::null) return with(message, "content", Value::none());
    message = with(message, "content", content = Value::string(""));
  }
  const auto as_part = [&](Value text) {
    return dict({{Value::string("type"), Value::string("text")}, {Value::string("text"), text}});
  };
  if (content.is_string())
    return form == Form::parts ? with(message, "content", Value::list({arena_.make(as_part(content)), 1}))
                               : message;

  // A tool may answer with any data.
  const std::span<Value> parts = content.is(Type::list) ? writable(content.items()) : std::span<Value>();
  if (std::ranges::any_of(parts, is_media_part))
    reject("message {} holds an image, a sound or a video", number);
  if (role == Role::tool && (parts.empty() || !std::ranges::all_of(parts, is_text_part))) return message;
  if (!content.is(Type::list))
    reject("the content of message {} is {}, not text", number, type_name(content));
  for (Value& part : parts) {
    part = without_nulls(part);
    if (part.is_string() || is_text_part(part)) {
      const Value text = part.is_string() ? part : member(part, "text");
      part = form == Form::string ? text : as_part(text);
    } else if (form == Form::string || !is_one_of(member(part, "type"), {"thinking"})) {
      reject("message {} has a part that is not text", number);
    }
  }
  return form == Form::string ? with(message, "content", joined(parts, "")) : message;
}

Value ConversationReader::with_tool_calls(Value message) {
  const Value stored = member(message, "tool_calls");
  if (!stored.is_given()) return message;
  const Value calls = list_of_objects(stored, "tool_calls");
  for (Value& call : writable(calls.items())) {
    call = without_nulls(call);
    const Value function = member(call, "function").or_else(call);
    const Value arguments = member(function, "arguments");
    if (!arguments.is_string() || forms_->takes_arguments_as_text) continue;
    const Value changed =
        with(function, "arguments", decoded(arguments, "arguments").or_else(Value::dict({})));
    call = call.find("function") != nullptr ? with(call, "function", changed) : changed;
  }
  return with(message, "tool_calls", calls);
}

}  // namespace tessera::chat

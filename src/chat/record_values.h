// What conversation.cpp and messages.cpp both do with a record's values.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <utility>

#include "chat/chat.h"
#include "jinja/value.h"

namespace tessera::chat {

template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw BadConversation(escaped(fmt::format(format, std::forward<Args>(args)...)));
}

// A reader's values are its own until a template sees them, so these change them in place.
template <class T>
std::span<T> writable(std::span<const T> values) {
  return {const_cast<T*>(values.data()), values.size()};
}

inline jinja::Value member(jinja::Value dict, std::string_view key) {
  const jinja::Value* const found = dict.is(jinja::Type::dict) ? dict.find(key) : nullptr;
  return found != nullptr ? *found : jinja::Value::missing();
}

inline jinja::Value without_nulls(jinja::Value dict) {
  if (!dict.is(jinja::Type::dict)) return dict;
  const std::span<jinja::Entry> entries = writable(dict.entries());
  const auto end = std::remove_if(entries.begin(), entries.end(),
                                  [](const jinja::Entry& each) { return !each.value.is_given(); });
  return jinja::Value::dict(entries.first(end - entries.begin()));
}

// Replaces the value, and every value and key inside it, by what `change` makes of it.
template <class Change>
void change_all(jinja::Value& value, const Change& change) {
  value = change(value);
  if (value.is(jinja::Type::list)) {
    for (jinja::Value& item : writable(value.items())) change_all(item, change);
  } else if (value.is(jinja::Type::dict)) {
    for (jinja::Entry& entry : writable(value.entries())) {
      entry.key = change(entry.key);
      change_all(entry.value, change);
    }
  }
}

inline void set_origin(jinja::Value& value, jinja::Origin origin) {
  change_all(value, [&](jinja::Value each) {
    return each.is_string() ? jinja::Value::string(each.text(), origin) : each;
  });
}

}  // namespace tessera::chat

// A record of any layout, as the messages and tools that a template is given.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "chat/chat.h"
#include "chat/json_values.h"
#include "jinja/arena.h"
#include "jinja/value.h"

namespace tessera::chat {

enum class Role : std::uint8_t { system, user, assistant, tool, other };

// The origins of a record's strings. Each message has its own, from kFirstMessage on.
constexpr jinja::Origin kOutsideMessages = 1;
constexpr jinja::Origin kToolResponses = 2;  // Gemma keeps them inside the message that made the call
constexpr jinja::Origin kFirstMessage = 3;
constexpr std::size_t kMaxMessages = 65'000;

// Datasets store the same message in several forms, and a template that is given the wrong one may drop the
// text, or print it in Python's notation. This says which forms one template takes.
struct MessageForms {
  enum class Content : std::uint8_t { either, string, parts };
  enum class NoContent : std::uint8_t { absent, null, empty };

  std::array<Content, 5> content{};  // for each role
  NoContent no_content = NoContent::absent;
  bool takes_arguments_as_text = true;
};

struct Conversation {
  struct Message {
    Role role;
    bool is_trained;
  };

  std::vector<jinja::Value> dicts;  // one for each message
  std::vector<Message> messages;
  jinja::Value tools = jinja::Value::none();
  std::span<const jinja::Entry> variables;  // its chat_template_kwargs
  std::string_view variables_json;
  std::size_t size = 0;  // of the record

  Message of(jinja::Origin origin) const {
    if (origin >= kFirstMessage) return messages[origin - kFirstMessage];
    return {origin == kToolResponses ? Role::tool : Role::other, false};
  }
};

// Everything that it returns lasts until the next start(). Its errors are BadConversation.
class ConversationReader {
 public:
  // Reads the tools and variables, which decide what template the messages are for.
  void start(const Record& record);
  Conversation& conversation() { return conversation_; }

  // Whether the record is a prompt and a completion as strings, and then the text of either.
  bool is_plain() const;
  std::string_view text(Record::Field field);

  void read_messages(const MessageForms& forms, TrainOn train_on);

 private:
  using Value = jinja::Value;

  Value field(Record::Field name);
  Value decoded(Value value, std::string_view what);
  Value list_of_objects(Value value, std::string_view what);
  Value with(Value dict, std::string_view key, Value value);
  Value dict(std::initializer_list<jinja::Entry> entries);
  Value joined(std::span<const Value> strings, std::string_view separator);

  void read_tools();
  void read_variables();
  void read_alpaca();
  void read_list(Record::Field name);
  void read_system();
  void add(std::string_view role, Value content);
  void add(Value message);
  Value from_sharegpt(Value message);
  Value with_content(Value message, Role role);
  Value with_tool_calls(Value message);

  const Record* record_ = nullptr;
  const MessageForms* forms_ = nullptr;
  JsonReader json_;
  jinja::Arena arena_;
  Conversation conversation_;
};

// Whether a record or the user may set a variable of this name.
bool is_free_variable(std::string_view name);

}  // namespace tessera::chat

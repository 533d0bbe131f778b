#include <cmath>

#include "chat/json_values.h"
#include "chat/marked.h"

namespace tessera::chat {
namespace {

const std::string kPlainLoop = "{% for m in messages %}{{ m.role }}:{{ m.content }};{% endfor %}";

std::string text_of(const std::string& source, const std::string& record, bool is_from_table = false) {
  const std::string all =
      marked(source, record, {.options = {.train_on = TrainOn::all}, .is_from_table = is_from_table});
  return all.substr(2, all.size() - 4);
}

std::string with_call(const std::string& calls) {
  return R"({"messages": [{"role": "user", "content": "Q", "tool_calls": null},
             {"role": "assistant", "content": null, "tool_calls": )" +
         calls + "}]}";
}

TEST_CASE("every layout gives the same messages") {
  for (const char* record : {
           R"({"messages": [{"role": "system", "content": "S"}, {"role": "user", "content": "Q\nI"},
               {"role": "assistant", "content": "A"}]})",
           R"({"conversations": [{"from": "system", "value": "S"}, {"from": "human", "value": "Q\nI"},
               {"from": "gpt", "value": "A"}]})",
           R"({"system": "S", "messages": null,
               "conversations": [{"from": "human", "value": "Q\nI"}, {"from": "gpt", "value": "A"}]})",
           R"({"system": "S", "messages":
               "[{\"role\": \"user\", \"content\": \"Q\\nI\"}, {\"role\": \"assistant\", \"content\": \"A\"}]"})",
           R"({"system": "S", "prompt": [{"role": "user", "content": [{"type": "text", "text": "Q\n"}, "I"]}],
               "completion": [{"role": "assistant", "content": "A", "name": null}]})",
           R"({"system": "S", "instruction": "Q", "input": "I", "output": "A"})"}) {
    INFO(record);
    CHECK(text_of(kPlainLoop, record) == "system:S;user:Q\nI;assistant:A;");
  }
  CHECK(
      text_of(kPlainLoop,
              R"({"instruction": "R", "input": "", "output": "B", "system": "", "history": [["Q", "A"]]})") ==
      "user:Q;assistant:A;user:R;assistant:B;");
}

TEST_CASE("a prompt and a completion as strings need no template") {
  const std::string record = R"({"prompt": "Q ", "completion": "A"})";
  CHECK(marked(Format({}, {}), record) == "Q «A»");
  CHECK(marked(Format({.train_on = TrainOn::all}, {}), record) == "«Q A»");
}

TEST_CASE("content takes the form that the template reads") {
  const std::string parts = R"({"messages": [{"role": "user",
      "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}]})";
  const std::string only_parts =
      "{% for m in messages %}{% for p in m.content %}{{ p.text }}|{% endfor %}{% endfor %}";
  CHECK(text_of(only_parts, parts) == "a|b|");
  CHECK(text_of(only_parts, kOneRound) == "Q|A|");
  CHECK(text_of("{% for m in messages %}{{ m.content if m.content is string }}{% endfor %}", parts) == "ab");
}

TEST_CASE("calls take the form that the template reads") {
  const auto printing = [](const std::string& arguments) {
    return "{% for m in messages %}{% for c in m.tool_calls %}{% set a = c.function.arguments %}{{ " +
           arguments + " }}{% endfor %}{% endfor %}";
  };
  const std::string as_text = with_call(R"([{"function": {"name": "f", "arguments": "{\"a\":1}"}}])");
  CHECK(text_of(printing("a|tojson"), as_text) == R"({"a": 1})");
  CHECK(text_of(printing("a if a is string else a|tojson"), as_text) == R"({"a":1})");
  CHECK(text_of(printing("a|tojson if m.content is none"), as_text) == R"({"a": 1})");
  CHECK(text_of(printing("m.content + a|tojson"), as_text) == R"({"a": 1})");
  CHECK(text_of(printing("a|tojson"), with_call(R"("[{\"function\": {\"arguments\": {\"a\": null}}}]")"),
                true) == R"({"a": null})");
  CHECK(text_of(printing("a|tojson"), R"({"conversations": [{"from": "function_call",
                "value": "{\"name\": \"f\", \"arguments\": {\"a\": 1}}"}]})") == R"({"a": 1})");

  const std::string with_null =
      with_call(R"([{"function": {"name": "f", "arguments": {"a": 1, "b": null}}}])");
  CHECK(text_of(printing("a|tojson"), with_null) == R"({"a": 1, "b": null})");
  CHECK(text_of(printing("a|tojson"), with_null, true) == R"({"a": 1})");
  CHECK(text_of("{{ messages[0].keys()|list }}", with_null) == "['role', 'content']");
}

TEST_CASE("tools may be strings of JSON") {
  for (const std::string tools :
       {R"([{"parameters": {"a": 1}}])", R"("[{\"parameters\": {\"a\": 1}}]")",
        R"(["{\"parameters\": {\"a\": 1}}"])", R"([{"parameters": "{\"a\": 1}"}])"}) {
    CHECK(text_of("{{ tools }}", R"({"instruction": "", "output": "", "tools": )" + tools + "}") ==
          "[{'parameters': {'a': 1}}]");
  }
  CHECK(text_of("{{ tools }}", R"({"instruction": "", "output": "", "tools": ""})") == "None");
}

TEST_CASE("bad records say why") {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"messages": []})", "no messages"},
      {R"({"messages": 3})", "not a list"},
      {R"({"messages": ["Q"]})", "not an object"},
      {R"({"messages": "Hello"})", "not valid JSON"},
      {R"({"messages": [{"content": "Q"}]})", "no \"role\""},
      {R"({"messages": [{"role": "user", "text": "Q"}]})", "no \"content\""},
      {R"({"messages": [{"role": "user", "content": 3}]})", "not text"},
      {R"({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]})", "an image"},
      {R"({"messages": [{"role": "user", "content": [{"type": "tool_use"}]}]})", "not text"},
      {R"({"messages": [{"role": "assistant", "content": "A", "weight": 0.5}]})", "neither 0 nor 1"},
      {R"({"conversations": [{"from": "narrator", "value": "Q"}]})", "narrator"},
      {R"({"prompt": "Q", "completion": [{"role": "assistant", "content": "A"}]})", "not both"},
      {R"({"instruction": "Q", "output": 3})", "not a string"},
      {R"({"instruction": "Q", "output": "A", "chat_template_kwargs": {"messages": []}})", "cannot set"}};
  for (const auto& each : cases) {
    INFO(each.first);
    CHECK_THROWS_AS(marked(kChatMl, each.first), BadConversation);
    CHECK_THROWS_WITH(marked(kChatMl, each.first), Mentions(each.second));
  }
  CHECK_THROWS_AS(marked("{{ raise_exception('Not so') }}", kOneRound), BadConversation);
  CHECK_THROWS_WITH(marked("{{ raise_exception('Not so') }}", kOneRound), Mentions("line 1: Not so"));
}

TEST_CASE("JSON is read as Python reads it") {
  JsonReader reader;
  jinja::Arena arena;
  const auto value =
      reader.read(R"({"a": 1, "b": [NaN, -Infinity, 123456789012345678901234567890, 1E2], "a": 2} )", arena);
  REQUIRE(value);
  REQUIRE(value->size() == 2);
  CHECK(value->entries()[0].value.as_integer() == 2);
  const std::span<const jinja::Value> numbers = value->entries()[1].value.items();
  CHECK(std::isnan(numbers[0].as_real()));
  CHECK(numbers[1].as_real() == -INFINITY);
  CHECK(numbers[2].text() == "123456789012345678901234567890");
  CHECK(numbers[3].as_real() == 100);
  for (const std::string& text :
       std::vector<std::string>{"", "1, 2", "1] [2", "01", "1.", "nul", "{\"a\" 1}", "[1,]", "[1 2]",
                                "\"\xFF\"", "\"\\ud800\"", std::string(5000, '[') + std::string(5000, ']')}) {
    INFO(text.substr(0, 20));
    CHECK(!reader.read(text, arena));
  }
}

}  // namespace
}  // namespace tessera::chat

#include <cstdlib>

#include "chat/marked.h"

namespace tessera::chat {
namespace {

const std::string kWithTools = R"({"instruction": "Q", "output": "A", "tools": [{"name": "f"}]})";

std::string text_from(const std::string& tokenizer, const std::string& record = kOneRound,
                      const std::string& named = "") {
  return marked(
      Format({.chat_template = named, .train_on = TrainOn::all}, {.name = tokenizer, .bos_token = "B"}),
      record);
}

TEST_CASE("a folder's template is found as transformers finds it") {
  const test::Scratch model;
  CHECK_THROWS_AS(text_from(model.folder()), UnusableTemplate);
  CHECK_THROWS_WITH(text_from(""), Mentions("has no chat template"));
  model.write("chat_template.json", R"({"chat_template": "processor {{ bos_token }}"})");
  CHECK(text_from(model.folder()) == "«processor B»");
  model.write("tokenizer_config.json",
              R"({"bos_token": null, "eos_token": {"content": "E"}, "chat_template": [
    {"name": "default", "template": "plain {{ bos_token }}{{ eos_token }}"},
    {"name": "tool_use", "template": "tools"}]})");
  CHECK(text_from(model.folder()) == "«plain E»");
  CHECK(text_from(model.write("tokenizer.json", ""), kWithTools) == "«tools»");
  model.write("special_tokens_map.json", R"({"eos_token": "F"})");
  model.write("chat_template.jinja", "\xEF\xBB\xBFown {{ eos_token }}\r\n");
  CHECK(text_from(model.folder(), kWithTools) == "«own F»");
  CHECK(Format::files({}, model.folder()).size() == 4);

  const test::Scratch other;
  other.write("tokenizer_config.json", R"({"eos_token": "G", "chat_template": "other {{ eos_token }}"})");
  CHECK(text_from(model.folder(), kOneRound, other.folder()) == "«other F»");
  CHECK(text_from(model.folder(), kOneRound, other.path("tokenizer_config.json")) == "«other F»");
}

TEST_CASE("a GGUF file has its template and tokens") {
  const auto number = [](auto value) {
    return std::string(reinterpret_cast<const char*>(&value), sizeof value);
  };
  const auto text = [&](const std::string& value) { return number(std::uint64_t{value.size()}) + value; };
  const test::Scratch scratch;
  const std::string path = scratch.write(
      "a.gguf", "GGUF" + number(3) + number(std::uint64_t{0}) + number(std::uint64_t{3}) +
                    text("tokenizer.chat_template") + number(8) + text("gguf {{ eos_token }}") +
                    text("tokenizer.ggml.tokens") + number(9) + number(8) + number(std::uint64_t{2}) +
                    text("a") + text("E") + text("tokenizer.ggml.eos_token_id") + number(4) + number(1) +
                    std::string(32, '\0'));
  CHECK(text_from(path) == "«gguf E»");
}

TEST_CASE("a broken template stops only a run that needs it") {
  const test::Scratch model;
  const std::string path = model.write("chat_template.jinja", "\n{% if %}");
  const Format format({}, {.name = model.folder()});
  CHECK(!format.uses_date());
  CHECK_THROWS_WITH(marked(format, kOneRound),
                    Mentions("chat_template.jinja: line 2: expected an expression"));
  CHECK_THROWS_AS(Format({.chat_template = path}, {}), UnusableTemplate);
  CHECK_THROWS_AS(marked("{{ 'a'|wordwrap }}", kOneRound), UnusableTemplate);
  CHECK_THROWS_AS(marked("{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", kOneRound), UnusableTemplate);
}

TEST_CASE("the user's variables are JSON or else strings, and a record's own come first") {
  const auto with = [](const std::string& argument, const std::string& record = kOneRound) {
    return marked("{{ [a] }}", record, {{.template_args = {argument}, .train_on = TrainOn::all}});
  };
  CHECK(with("a=false") == "«[False]»");
  CHECK(with("a={\"b\": [1]}") == "«[{'b': [1]}]»");
  CHECK(with("a=26 Jul=2024") == "«['26 Jul=2024']»");
  CHECK(with("a=") == "«['']»");
  CHECK(with("a=1", R"({"instruction": "", "output": "", "chat_template_kwargs": {"a": 2}})") == "«[2]»");
  for (const char* argument : {"a", "=1", "a b=1", "a=False", "messages=[]"})
    CHECK_THROWS_AS(with(argument), UsageError);
}

TEST_CASE("the date is SOURCE_DATE_EPOCH's") {
  const test::Scratch scratch;
  const Options options{.chat_template = scratch.write("a", "{{ strftime_now('%d %b %Y') }}"),
                        .train_on = TrainOn::all};
  setenv("SOURCE_DATE_EPOCH", "1709164800", 1);
  const Format format(options, {});
  setenv("SOURCE_DATE_EPOCH", "today", 1);
  CHECK_THROWS_WITH(Format(options, {}), Mentions("SOURCE_DATE_EPOCH"));
  unsetenv("SOURCE_DATE_EPOCH");
  CHECK(format.uses_date());
  CHECK(!format.has_used_date());
  CHECK(marked(format, kOneRound) == "«29 Feb 2024»");
  CHECK(format.has_used_date());
  CHECK(format.date() == "2024-02-29");
}

}  // namespace
}  // namespace tessera::chat

// Each template is a miniature of a published one. The expected marks follow from the rule for trained
// tokens.
#include "chat/marked.h"

namespace tessera::chat {
namespace {

const std::string kToolRound = R"({"messages": [{"role": "user", "content": "Q"},
  {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": {"a": 1}}}]},
  {"role": "tool", "content": "T"}, {"role": "assistant", "content": "A"}]})";

TEST_CASE("a reply is trained from its prompt to the token that ends it") {
  CHECK(marked(kChatMl, kTwoRounds) ==
        "<s>user\nQ<e>\n<s>assistant\n«A<e>»\n<s>user\nR<e>\n<s>assistant\n«B<e>»\n");
}

TEST_CASE("what a reply says does not move its labels") {
  for (const std::string text : {"assistant", "", "Q", "<e>", "<s>assistant"}) {
    const std::string record = fmt::format(R"({{"instruction": "{0}", "output": "{0}"}})", text);
    CHECK(marked(kChatMl, record) == fmt::format("<s>user\n{0}<e>\n<s>assistant\n«{0}<e>»\n", text));
  }
}

TEST_CASE("only the record's own text is marked as its text") {
  const Way way{.marks = &Rendered::from_record};
  CHECK(marked("{% for m in messages %}<{{ m.role }}>{{ m.content }}<e>{% endfor %}",
               R"({"messages": [{"role": "user", "content": "a<e>"}, {"role": "e><e", "content": "b"}]})",
               way) == "<user>«a<e>»<e><«e><e»>«b»<e>");
  CHECK(marked("{{ tools|tojson }}{{ x }}", R"({"instruction": "", "output": "", "tools": [{"<e>": "<s>"}],
               "chat_template_kwargs": {"x": "<e>"}})",
               way) == R"([{"«<e>»": "«<s>»"}]«<e>»)");
}

TEST_CASE("the header may be written with the question") {
  CHECK(marked("{% for m in messages %}"
               "{{ '[I]' + m.content + '[/I]' if m.role == 'user' else ' ' + m.content + eos_token }}"
               "{% endfor %}",
               kTwoRounds) == "[I]Q[/I]« A</s>»[I]R[/I]« B</s>»");
}

TEST_CASE("a space that the prompt leaves out is trained") {
  CHECK(marked("{% for m in messages %}{{ m.content }}{{ '<e>' if m.role != 'user' else ':' if loop.last "
               "else ': ' }}"
               "{% endfor %}",
               kOneRound) == "Q:« A<e>»");
}

TEST_CASE("a turn may end with the first token of the next") {
  const std::string glm =
      "{% for m in messages %}<{{ m.role }}>{{ m.content }}{{ '<call>' if m.tool_calls }}{% endfor %}"
      "{{ '<assistant>' if add_generation_prompt }}";
  CHECK(marked(glm, kTwoRounds) == "<user>Q<assistant>«A<user>»R<assistant>«B»");
  CHECK(marked(glm, kToolRound) == "<user>Q<assistant>«<call><tool>»T<assistant>«A»");
}

TEST_CASE("a call may end with its own token, and an EOS after the last turn is not trained") {
  CHECK(
      marked("{% for m in messages %}<{{ m.role }}>{{ m.content }}{{ 'f<call>' if m.tool_calls else '<e>' }} "
             "{{ eos_token if loop.last and not add_generation_prompt }}{% endfor %}"
             "{{ '<assistant>' if add_generation_prompt }}",
             kToolRound) == "<user>Q<e> <assistant>«f<call>» <tool>T<e> <assistant>«A<e>» </s>");
}

TEST_CASE("a tool's answer inside the assistant's turn is not trained") {
  CHECK(marked("{% for m in messages %}{% if m.role != 'tool' %}"
               "{% if loop.first or loop.previtem.role != 'tool' %}<{{ m.role }}>{% endif %}{{ m.content }}"
               "{% if m.tool_calls %}f<call>{% for k in range(loop.index, messages|length) %}"
               "{% if messages[k].role == 'tool' %}<tool>{{ messages[k].content }}.{% endif %}{% endfor %}"
               "{% else %}<e>{% endif %}{% endif %}{% endfor %}"
               "{{ '<assistant>' if add_generation_prompt and messages[-1].role != 'tool' }}",
               kToolRound) == "<user>Q<e><assistant>«f<call><tool>»T.«A<e>»");
}

TEST_CASE("what the prompt gives of the reasoning is not trained") {
  const auto thinking = [](const std::string& is_off) {
    return "{% for m in messages %}<{{ m.role }}>{{ '<think></think>' if loop.last and m.role == 'assistant' "
           "}}"
           "{{ m.content }}<e>{% endfor %}{% if add_generation_prompt %}<assistant>{{ '<think></think>' if " +
           is_off + " }}{% endif %}";
  };
  const std::string before = "<user>Q<e><assistant>«A<e>»<user>R<e><assistant>";
  CHECK(marked(thinking("off"), kTwoRounds) == before + "«<think></think>B<e>»");
  CHECK(marked(thinking("off"), kTwoRounds, {{.template_args = {"off=true"}}}) ==
        before + "<think></think>«B<e>»");
  CHECK(marked(thinking("off"),
               R"({"instruction": "Q", "output": "A", "chat_template_kwargs": {"off": true}})") ==
        "<user>Q<e><assistant><think></think>«A<e>»");
  const std::string by_word = thinking("'/no_think' in messages[0].content");
  CHECK(marked(by_word, kOneRound) == "<user>Q<e><assistant>«<think></think>A<e>»");
  CHECK(marked(by_word, R"({"instruction": "/no_think", "output": "A"})") ==
        "<user>/no_think<e><assistant><think></think>«A<e>»");
}

TEST_CASE("a prompt that differs from the turn counts as far as its last whole tag") {
  CHECK(marked(
            "{% for m in messages %}<{{ m.role }}>{{ '</think>' if m.role == 'assistant' }}{{ m.content }}<e>"
            "{% endfor %}{{ '<assistant><think>' if add_generation_prompt }}",
            kOneRound) == "<user>Q<e><assistant>«</think>A<e>»");
}

TEST_CASE("messages may be rebuilt, and the last may be written after the loop") {
  CHECK(marked("{% set n = namespace(all=[]) %}{% for m in messages %}"
               "{% set n.all = n.all + [{'role': m.role, 'text': m.content}] %}{% endfor %}"
               "{% for m in n.all %}{{ m.text }}<e>{% endfor %}",
               kOneRound) == "Q<e>«A<e>»");
  CHECK(marked(
            "{% set ends = messages[-1].role == 'assistant' %}"
            "{% for m in (messages[:-1] if ends else messages) %}<{{ m.role }}>{{ m.content }}<e>{% endfor %}"
            "<assistant>{{ messages[-1].content + '<e>' if ends }}",
            kTwoRounds) == "<user>Q<e><assistant>«A<e>»<user>R<e><assistant>«B<e>»");
}

TEST_CASE("replies are chosen in the same way with generation tags and without") {
  const std::string tagged =
      "{% for m in messages %}{% if m.role == 'user' %}{{ m.content }}<e>{% else %}"
      "{% generation %}{{ m.content }}<e>{% endgeneration %}{% endif %}{% endfor %}";
  for (const std::string& source :
       {tagged, std::string("{% for m in messages %}{{ m.content }}<e>{% endfor %}")}) {
    CHECK(marked(source, kTwoRounds) == "Q<e>«A<e>»R<e>«B<e>»");
    CHECK(marked(source, kTwoRounds, {{.train_on = TrainOn::last}}) == "Q<e>A<e>R<e>«B<e>»");
    CHECK(marked(source, kTwoRounds, {{.train_on = TrainOn::all}}) == "«Q<e>A<e>R<e>B<e>»");
    CHECK(marked(source, R"({"conversations": [{"from": "human", "value": "Q"},
                 {"from": "gpt", "value": "A", "weight": 0}, {"from": "human", "value": "R"},
                 {"from": "gpt", "value": "B", "weight": 1.0}]})") == "Q<e>A<e>R<e>«B<e>»");
    CHECK(marked(source, R"({"prompt": [{"role": "user", "content": "Q"},
                 {"role": "assistant", "content": "A"}, {"role": "user", "content": "R"}],
                 "completion": [{"role": "assistant", "content": "B"}]})") == "Q<e>A<e>R<e>«B<e>»");
  }
  CHECK(marked("{% for m in messages %}{% generation %}{{ m.content }}{% endgeneration %}<e>{% endfor %}",
               kOneRound) == "«Q»<e>«A»<e>");
}

TEST_CASE("turns that cannot be told apart stop the run") {
  CHECK_THROWS_WITH(
      marked("{% for m in messages %}{{ m.role }}: {{ m.content }} {% endfor %}Safe?", kOneRound),
      Mentions("does not lead to a reply"));
  for (const std::string source :
       {"{{ messages|map(attribute='content')|join(' ') }}",
        "{% for m in messages if m.role != 'user' %}{{ messages[0].content }} {{ m.content }}{% endfor %}",
        "{% for m in messages if m.role == 'user' %}{{ m.content }} {{ messages[1].content }}{% endfor %}"}) {
    CHECK_THROWS_AS(marked(source, kOneRound), UnusableTemplate);
    CHECK(marked(source, kOneRound, {{.train_on = TrainOn::all}}) == "«Q A»");
  }
}

}  // namespace
}  // namespace tessera::chat

// A record's rendering, with the trained bytes in «guillemets».
#pragma once

#include <string>

#include "base/json.h"
#include "chat/chat.h"
#include "support/catch.h"
#include "support/scratch.h"

namespace tessera::chat {

inline const std::string kChatMl =
    "{% for m in messages %}{{ '<s>' + m.role + '\n' + m.content + '<e>\n' }}{% endfor %}"
    "{{ '<s>assistant\n' if add_generation_prompt }}";
inline const std::string kOneRound =
    R"({"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]})";
inline const std::string kTwoRounds =
    R"({"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"},
                     {"role": "user", "content": "R"}, {"role": "assistant", "content": "B"}]})";

struct Way {
  Options options;
  std::span<const Range> Rendered::*marks = &Rendered::trained;
  bool is_from_table = false;
};

inline std::string marked(const Format& format, const std::string& json, const Way& way = {}) {
  const auto fields = nlohmann::ordered_json::parse(json);
  std::array<std::string, Record::kNames.size()> texts;
  Record record{.is_from_table = way.is_from_table};
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (fields.contains(Record::kNames[i])) record.json[i] = texts[i] = fields[Record::kNames[i]].dump();
  }
  REQUIRE(record.is_conversation());
  Renderer renderer(format);
  const Rendered rendered = renderer.render(record);
  std::string text(rendered.text);
  const std::span<const Range> ranges = rendered.*way.marks;
  for (auto range = ranges.rbegin(); range != ranges.rend(); ++range)
    text.insert(range->end, "»").insert(range->begin, "«");
  return text;
}

inline std::string marked(const std::string& source, const std::string& json, Way way = {}) {
  const test::Scratch scratch;
  way.options.chat_template = scratch.write("chat.jinja", source);
  const TokenizerInfo tokenizer{
      .eos_token = "</s>", .special_tokens = {"<s>", "<e>", "<call>", "<user>", "<assistant>", "<tool>"}};
  return marked(Format(way.options, tokenizer), json, way);
}

}  // namespace tessera::chat

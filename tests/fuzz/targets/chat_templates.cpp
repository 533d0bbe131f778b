// A Jinja template, then the messages and the tools of a record. The parser and the evaluator get the first,
// and now and then the whole way to labels gets all three.
#include "base/utf8.h"
#include "chat/json_values.h"
#include "chat/labeller.h"
#include "fuzz/fuzz.h"

namespace tessera::fuzz {
namespace {

constexpr jinja::Limits kFuzzLimits = {.steps = 200'000, .bytes = 1 << 20};

void render_alone(std::string_view source, std::string_view messages, std::string_view tools) {
  const jinja::Template compiled(source);
  chat::JsonReader json;
  jinja::Context context;
  context.reset(kFuzzLimits);
  const auto read = [&](std::string_view text) {
    return json.read(text, context.arena).value_or(jinja::Value::string("a\xC3\xA9", 1));
  };
  const jinja::Entry variables[] = {{jinja::Value::string("messages"), read(messages)},
                                    {jinja::Value::string("tools"), read(tools)}};
  compiled.render(context, variables);
  expect(utf8::find_invalid(context.text()) == std::string_view::npos, "the text is UTF-8");
  std::uint32_t copied = 0;
  for (const jinja::Span& span : context.spans()) {
    expect(span.begin < span.end && span.end <= context.text().size(), "a span lies in the text");
    if (span.kind == jinja::Span::Kind::copy)
      expect(std::exchange(copied, span.end) <= span.begin, "copies are in order");
  }
}

void render_with_labels(std::string_view source, std::string_view messages, std::string_view tools,
                        TrainOn train_on) {
  const chat::Setup setup{{}, {}, chat::SpecialTokens({"<|a|>", "<|end|>", "<|"}, "</s>"), kFuzzLimits};
  const chat::ChatTemplate chat_template({"template", std::string(source)}, setup);
  chat::Record record;
  record.json[chat::Record::messages] = messages;
  record.json[chat::Record::tools] = tools;
  chat::ConversationReader reader;
  reader.start(record);
  reader.read_messages(chat_template.forms(), train_on);
  chat::Workspace workspace;
  chat_template.render(workspace, reader.conversation(), reader.conversation().messages.size(), false);
  std::vector<chat::Range> trained;
  chat::Labeller(chat_template).label(workspace.transcript, reader.conversation(), trained);
  expect(trained.empty() || trained.back().end <= workspace.context.text().size(), "labels lie in the text");
}

}  // namespace

void chat_templates(Input input) {
  const std::size_t way = input.choose(16);
  const std::string_view source = input.field();
  const std::string_view messages = input.field();
  if (way >= 2) return render_alone(source, messages, input.field());
  render_with_labels(source, messages, input.field(), way == 0 ? TrainOn::assistant : TrainOn::last);
}

}  // namespace tessera::fuzz

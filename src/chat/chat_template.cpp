#include "chat/chat_template.h"

#include <algorithm>
#include <set>

#include "chat/record_values.h"

namespace tessera::chat {

using jinja::TemplateError;
using jinja::Value;

namespace {

// Small conversations, in which words that start with Zq show where the text went.
constexpr std::string_view kTrialTools =
    R"([{"type": "function", "function": {"name": "look", "description": "Looks.", "parameters": {"type": "object",
    "properties": {"at": {"type": "string", "description": "Where."}}, "required": ["at"]}}}])";
constexpr std::string_view kTrialCall =
    R"({{"role": "assistant", "tool_calls": [{{"id": "call00001", "type": "function",
    "function": {{"name": "look", "arguments": {}}}}}]}})";
constexpr std::string_view kArgumentsAsObject = R"({"at": "ZqArgument"})";
constexpr std::string_view kArgumentsAsText = R"("{\"at\":\"ZqArgument\"}")";

std::string trial_message(std::string_view role, std::string_view content) {
  const std::string_view extra = role == "tool" ? R"(, "name": "look", "tool_call_id": "call00001")" : "";
  return fmt::format(R"({{"role": "{}", "content": {}{}}})", role, content, extra);
}

// A conversation that ends with a reply, and in which one message of this role has this content.
std::string trial_messages(Role role, std::string_view content,
                           std::string_view arguments = kArgumentsAsObject) {
  std::string all = "[";
  if (role == Role::system) all += trial_message("system", content) + ",";
  all += trial_message("user", role == Role::user ? content : R"("ZqQuestion")") + ",";
  if (role == Role::tool)
    all += fmt::format(kTrialCall, arguments) + "," + trial_message("tool", content) + ",";
  return all + trial_message("assistant", role == Role::assistant ? content : R"("ZqReply")") + "]";
}

jinja::Template compile(const TemplateSource& source) {
  try {
    return jinja::Template(source.text);
  } catch (const TemplateError& error) {
    fail_template(source.place, error.what());
  }
}

}  // namespace

void fail_template(const std::string& place, std::string_view cause) {
  throw UnusableTemplate(
      escaped(fmt::format("{}: {}; give another template with {}", place, cause, setting("chat_template"))));
}

// Renders made-up conversations. A template is free to reject them, but not to run past a limit.
class ChatTemplate::Trial {
 public:
  explicit Trial(const ChatTemplate& owner) : owner_(owner) {}

  Conversation& read(const std::string& messages, const MessageForms& forms) {
    json_ = messages;
    record_.json[Record::messages] = json_;
    record_.json[Record::tools] = json_.find("tool_calls") != std::string::npos ? kTrialTools : "";
    reader_.start(record_);
    reader_.read_messages(forms, TrainOn::assistant);
    return reader_.conversation();
  }

  bool render() {
    bool has_rendered = true;
    try {
      owner_.render(whole_, reader_.conversation(), reader_.conversation().messages.size(), false);
    } catch (const TemplateError& error) {
      if (error.kind() == TemplateError::Kind::limit) fail_template(owner_.place_, error.what());
      has_rendered = false;
    }
    count_steps(whole_);
    return has_rendered;
  }

  bool renders(const std::string& messages, const MessageForms& forms) {
    read(messages, forms);
    return render();
  }

  const Transcript& transcript() const { return whole_.transcript; }
  bool shows(std::string_view text) const { return transcript().text().find(text) != std::string_view::npos; }

  const Turn* turn_of(std::size_t message) const {
    const auto found = std::ranges::find(transcript().turns(), kFirstMessage + message, &Turn::origin);
    return found == transcript().turns().end() ? nullptr : &*found;
  }

  std::optional<Prompt> last_prompt() {
    const Turn* const turn = render() ? turn_of(reader_.conversation().messages.size() - 1) : nullptr;
    return turn == nullptr ? std::nullopt : prompt_of(*turn);
  }

  std::optional<Prompt> prompt_of(const Turn& turn) {
    std::optional<Prompt> prompt = owner_.prompt_of(turn, transcript(), reader_.conversation(), spare_);
    count_steps(spare_);
    return prompt;
  }

 private:
  // There may be thousands of trials, so they share the limit of one rendering.
  void count_steps(const Workspace& workspace) {
    steps_ += workspace.context.steps_spent();
    if (steps_ > owner_.setup_.limits.steps)
      fail_template(owner_.place_, fmt::format("past the limit of {} steps", owner_.setup_.limits.steps));
  }

  const ChatTemplate& owner_;
  std::uint64_t steps_ = 0;
  std::string json_;
  Record record_;
  ConversationReader reader_;
  Workspace whole_;
  Workspace spare_;
};

ChatTemplate::ChatTemplate(const TemplateSource& source, const Setup& setup)
    : place_(source.place), setup_(setup), jinja_(compile(source)) {
  learn_forms();
  if (has_generation_tags()) return;
  learn_turns();
  learn_prompt();
}

void ChatTemplate::render(Workspace& workspace, const Conversation& conversation, std::size_t count,
                          bool add_prompt) const {
  std::vector<jinja::Entry>& variables = workspace.variables;
  variables.assign({{Value::string("messages"), Value::list(std::span(conversation.dicts).first(count))},
                    {Value::string("add_generation_prompt"), Value::boolean(add_prompt)},
                    {Value::string("documents"), Value::none()},
                    {Value::string("tools"), Value::none()}});
  variables.insert(variables.end(), setup_.variables.begin(), setup_.variables.end());
  variables.insert(variables.end(), conversation.variables.begin(), conversation.variables.end());
  if (conversation.tools.is_given()) variables.push_back({Value::string("tools"), conversation.tools});

  jinja::Limits limits = setup_.limits;
  limits.steps += 1000 * conversation.size;
  limits.bytes = std::min(limits.bytes + 32 * conversation.size, std::size_t{2} << 30);
  workspace.context.reset(limits);
  workspace.context.now = setup_.now;
  jinja_.render(workspace.context, variables);
  workspace.transcript.read(workspace.context);
  if (count != 0 && conversation.messages[count - 1].role == Role::assistant)
    workspace.transcript.find_last_reply(conversation.dicts[count - 1].origin());
}

void ChatTemplate::learn_forms() {
  using enum MessageForms::Content;
  Trial trial(*this);
  const auto shows_text = [&](Role role, const MessageForms& forms) {
    constexpr std::string_view kParts =
        R"([{"type": "text", "text": "ZqOne"}, {"type": "text", "text": "ZqTwo"}])";
    return std::ranges::any_of(
        std::array{kArgumentsAsObject, kArgumentsAsText}, [&](std::string_view arguments) {
          return trial.renders(trial_messages(role, kParts, arguments), forms) && trial.shows("ZqOne") &&
                 trial.shows("ZqTwo") && !trial.shows("ZqOne'") && !trial.shows("ZqOne\"");
        });
  };
  MessageForms usual;
  usual.content.fill(parts);
  const bool takes_parts = shows_text(Role::user, usual);
  usual.content.fill(string);
  if (takes_parts && !shows_text(Role::user, usual)) usual.content.fill(parts);

  // A call may come with no content. Some templates write it only if that is null, and some need a string.
  const auto shows_call = [&](std::string_view arguments) {
    return trial.renders(trial_messages(Role::tool, R"("ZqResult")", arguments), usual) &&
           trial.shows("ZqArgument");
  };
  using enum MessageForms::NoContent;
  for (const MessageForms::NoContent form : {absent, null, empty, absent}) {
    usual.no_content = form;
    if (shows_call(kArgumentsAsObject) || shows_call(kArgumentsAsText)) break;
  }
  const bool takes_text = shows_call(kArgumentsAsText) && trial.shows(R"({"at":"ZqArgument"})");
  forms_ = usual;
  forms_.takes_arguments_as_text = takes_text || !shows_call(kArgumentsAsObject);

  for (const Role role : {Role::system, Role::user, Role::assistant, Role::tool}) {
    const auto takes = [&](MessageForms::Content tried) {
      MessageForms changed = usual;
      changed.content[static_cast<std::size_t>(role)] = tried;
      return shows_text(role, changed);
    };
    const bool takes_string = takes(string);
    MessageForms::Content& form = forms_.content[static_cast<std::size_t>(role)];
    form = takes(parts) ? (takes_string ? either : parts) : takes_string ? string : form;
  }
}

void ChatTemplate::learn_turns() {
  Trial trial(*this);
  std::string two_rounds = trial_messages(Role::user, R"("ZqQuestion")");
  two_rounds = two_rounds.substr(0, two_rounds.size() - 1) + "," + two_rounds.substr(1);
  if (!trial.renders(two_rounds, forms_)) return;
  const Turn* const turn = trial.turn_of(1);
  if (turn == nullptr) {
    if (trial.shows("ZqReply")) obstacle_ = "it writes replies outside a loop over the messages";
    return;
  }
  closing_ = Closing::of(trial.transcript(), *turn, special());
  const std::optional<Prompt> prompt = trial.prompt_of(*turn);
  if (prompt && !prompt->fits(trial.transcript(), *turn))
    obstacle_ = "its generation prompt does not lead to a reply";
}

void ChatTemplate::learn_prompt() {
  Trial trial(*this);
  // A word that a template looks for is one of its constants.
  constexpr std::size_t kMaxWords = 1000;
  std::set<std::string_view> words;
  for (const std::string_view word : jinja_.string_constants()) {
    const bool needs_no_escape =
        std::ranges::none_of(word, [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; });
    if (needs_no_escape && word.size() > 3 && word.size() < 64 && words.size() < kMaxWords)
      words.insert(word);
  }
  for (const Role role : {Role::system, Role::user}) {
    trial.read(trial_messages(role, R"("Zq")"), forms_);
    const std::optional<Prompt> usual = trial.last_prompt();
    for (const std::string_view word : words) {
      if (!usual || prompt_depends_on_text_) break;
      trial.read(trial_messages(role, fmt::format(R"("Zq {}")", word)), forms_);
      prompt_depends_on_text_ = trial.last_prompt().value_or(*usual) != *usual;
    }
  }
}

std::optional<Prompt> ChatTemplate::prompt_of(const Turn& turn, const Transcript& whole,
                                              const Conversation& conversation, Workspace& spare) const {
  const std::size_t count = turn.origin - kFirstMessage;
  // A turn that goes on after a tool's answer comes after that message too.
  const jinja::Origin before = &turn == whole.turns().data() ? jinja::kTemplate : (&turn)[-1].origin;
  if (before > turn.origin || before == kToolResponses) return std::nullopt;
  try {
    render(spare, conversation, count, true);
  } catch (const TemplateError&) {
    return std::nullopt;
  }
  return prompt_within(whole, turn, spare.transcript);
}

std::optional<Prompt> ChatTemplate::usual_prompt(Role after, const Conversation& like) const {
  Record tools;
  tools.json[Record::tools] = like.tools.is_given() ? kTrialTools : "";
  ConversationReader reader;
  reader.start(tools);
  Trial trial(*this);
  MessageForms forms = forms_;
  for (const MessageForms::NoContent no_content : {forms_.no_content, MessageForms::NoContent::empty}) {
    forms.no_content = no_content;
    for (const std::string_view arguments : {kArgumentsAsObject, kArgumentsAsText}) {
      Conversation& conversation = trial.read(trial_messages(after, R"("ZqText")", arguments), forms);
      conversation.variables = like.variables;
      conversation.tools = reader.conversation().tools;
      if (std::optional<Prompt> prompt = trial.last_prompt()) return prompt;
    }
  }
  return std::nullopt;
}

}  // namespace tessera::chat

// A compiled template with its variables, and what small conversations have shown of its habits.
#pragma once

#include <cstddef>
#include <ctime>
#include <optional>
#include <string>
#include <vector>

#include "chat/conversation.h"
#include "chat/special_tokens.h"
#include "chat/template_files.h"
#include "chat/turns.h"
#include "jinja/template.h"

namespace tessera::chat {

// What is the same for every conversation of a run.
struct Setup {
  std::vector<jinja::Entry> variables;  // the special tokens, then the user's
  std::tm now;
  SpecialTokens special;
  jinja::Limits limits{};  // for a record of no size
};

// What one rendering needs. It is kept for the next.
struct Workspace {
  jinja::Context context;
  Transcript transcript;
  std::vector<jinja::Entry> variables;
};

class ChatTemplate {
 public:
  // The setup must outlive it. Throws UnusableTemplate.
  ChatTemplate(const TemplateSource& source, const Setup& setup);

  const std::string& place() const { return place_; }
  const SpecialTokens& special() const { return setup_.special; }
  bool has_generation_tags() const { return jinja_.has_generation_tags(); }
  const MessageForms& forms() const { return forms_; }
  const Closing& closing() const { return closing_; }

  // Whether some word in a message, such as /no_think, changes the generation prompt.
  bool prompt_depends_on_text() const { return prompt_depends_on_text_; }

  // Why its turns cannot be told apart, if that is known already.
  std::string_view obstacle() const { return obstacle_; }

  // Renders the first `count` messages. Throws jinja::TemplateError.
  void render(Workspace& workspace, const Conversation& conversation, std::size_t count,
              bool add_prompt) const;

  // prompt_within() for a turn of this conversation, or nothing if the template rejects what comes before it.
  std::optional<Prompt> prompt_of(const Turn& turn, const Transcript& whole, const Conversation& conversation,
                                  Workspace& spare) const;

  // The same for a made-up reply to a user or a tool, in a conversation that is set up like this one.
  std::optional<Prompt> usual_prompt(Role after, const Conversation& like) const;

 private:
  class Trial;

  void learn_forms();
  void learn_turns();
  void learn_prompt();

  std::string place_;
  const Setup& setup_;
  jinja::Template jinja_;
  MessageForms forms_;
  Closing closing_;
  bool prompt_depends_on_text_ = false;
  std::string_view obstacle_;
};

// For an error that is the template's fault, whatever the record.
[[noreturn]] void fail_template(const std::string& place, std::string_view cause);

}  // namespace tessera::chat

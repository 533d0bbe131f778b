#include <array>
#include <optional>

#include "chat/chat.h"
#include "chat/format.h"
#include "chat/labeller.h"
#include "chat/record_values.h"

namespace tessera::chat {

class Renderer::Impl {
 public:
  explicit Impl(Format::Impl& format) : format_(format) {}

  Rendered render(const Record& record) {
    from_record_.clear();
    trained_.clear();
    reader_.start(record);
    if (reader_.is_plain()) return join_plain();

    const Conversation& conversation = reader_.conversation();
    std::optional<Labeller>& labeller = labellers_[conversation.tools.is_given()];
    if (!labeller) labeller.emplace(format_.template_for(conversation.tools.is_given()));
    const ChatTemplate& chat_template = labeller->chat_template();
    reader_.read_messages(chat_template.forms(), format_.train_on());
    run(chat_template, conversation, false);

    const Transcript& transcript = workspace_.transcript;
    for (const jinja::Span& copy : transcript.copies()) append(from_record_, {copy.begin, copy.end});
    if (format_.train_on() == TrainOn::all) {
      append(trained_, {0, workspace_.context.mark().bytes});
    } else {
      labeller->label(transcript, conversation, trained_);
    }
    return {workspace_.context.text(), from_record_, trained_, false};
  }

  std::string_view text_of(const Record& record, bool add_prompt) {
    reader_.start(record);
    const ChatTemplate& chat_template = format_.template_for(reader_.conversation().tools.is_given());
    reader_.read_messages(chat_template.forms(), TrainOn::all);
    run(chat_template, reader_.conversation(), add_prompt);
    return workspace_.context.text();
  }

 private:
  Rendered join_plain() {
    plain_.clear();
    plain_.append(reader_.text(Record::prompt));
    const auto start = static_cast<std::uint32_t>(format_.train_on() == TrainOn::all ? 0 : plain_.size());
    plain_.append(reader_.text(Record::completion));
    const auto end = static_cast<std::uint32_t>(plain_.size());
    append(from_record_, {0, end});
    append(trained_, {start, end});
    return {plain_, from_record_, trained_, true};
  }

  void run(const ChatTemplate& chat_template, const Conversation& conversation, bool add_prompt) {
    using Kind = jinja::TemplateError::Kind;
    try {
      chat_template.render(workspace_, conversation, conversation.messages.size(), add_prompt);
    } catch (const jinja::TemplateError& error) {
      if (error.kind() == Kind::unsupported) fail_template(chat_template.place(), error.what());
      reject("the chat template {} it at {}", error.kind() == Kind::raised ? "rejects" : "fails on",
             error.what());
    }
    if (workspace_.context.asked_for_time && !std::exchange(has_noted_date_, true))
      format_.note_use_of_date();
  }

  Format::Impl& format_;
  ConversationReader reader_;
  Workspace workspace_;
  std::array<std::optional<Labeller>, 2> labellers_;  // without tools, and with them
  Buffer<char> plain_;
  std::vector<Range> from_record_;
  std::vector<Range> trained_;
  bool has_noted_date_ = false;
};

Renderer::Renderer(const Format& format) : impl_(std::make_unique<Impl>(*format.impl_)) {}
Renderer::Renderer(Renderer&&) noexcept = default;
Renderer::~Renderer() = default;

Rendered Renderer::render(const Record& record) { return impl_->render(record); }

std::string_view Renderer::text_of(const Record& record, bool add_prompt) {
  return impl_->text_of(record, add_prompt);
}

}  // namespace tessera::chat

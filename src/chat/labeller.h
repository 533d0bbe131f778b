// Which bytes of a rendered conversation are trained.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "chat/chat_template.h"

namespace tessera::chat {

// Adds a range that starts no sooner than the last one, and joins the two if they touch.
inline void append(std::vector<Range>& ranges, Range range) {
  if (range.begin >= range.end) return;
  if (ranges.empty() || ranges.back().end < range.begin) return ranges.push_back(range);
  ranges.back().end = std::max(ranges.back().end, range.end);
}

// For one template on one thread.
class Labeller {
 public:
  explicit Labeller(const ChatTemplate& chat_template) : template_(chat_template) {}

  const ChatTemplate& chat_template() const { return template_; }

  // Throws UnusableTemplate if the turns cannot be told apart.
  void label(const Transcript& transcript, const Conversation& conversation, std::vector<Range>& trained);

 private:
  using Prompts = std::array<std::optional<Prompt>, 2>;  // after a user, and after a tool

  void follow_tags(const Transcript& transcript, const Conversation& conversation,
                   std::vector<Range>& trained) const;
  void follow_turns(const Transcript& transcript, const Conversation& conversation,
                    std::vector<Range>& trained);
  const Prompt& prompt_for(const Turn& turn, const Transcript& transcript, const Conversation& conversation,
                           const Prompts& usual);
  const Prompts& usual_prompts(const Conversation& conversation);
  [[noreturn]] void cannot_tell(std::string_view why) const;

  const ChatTemplate& template_;
  // By a record's variables, without tools and with them. Only speed depends on what is kept here.
  std::array<std::map<std::string, Prompts, std::less<>>, 2> usual_prompts_;
  std::optional<Prompt> own_prompt_;
  std::vector<bool> is_in_its_turn_;
  Workspace spare_;
};

}  // namespace tessera::chat

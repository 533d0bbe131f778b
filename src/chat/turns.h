// Which message each stretch of a rendering belongs to, and where in its turn a reply starts and ends.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "chat/chat.h"
#include "chat/special_tokens.h"
#include "jinja/context.h"

namespace tessera::chat {

// What the template wrote while its loop was at one message.
struct Turn {
  std::uint32_t begin;
  std::uint32_t end;
  jinja::Origin origin;
  bool
      is_interrupted;  // by another message that is written inside this one's turn, as a tool's answer can be
};

// One rendering, taken apart.
class Transcript {
 public:
  // The context's text must last while this is used.
  void read(const jinja::Context& context);

  // Some templates set the last reply aside, and write it after their loop.
  void find_last_reply(jinja::Origin reply);

  std::string_view text() const { return text_; }
  std::string_view text(std::uint32_t begin, std::uint32_t end) const {
    return text_.substr(begin, end - begin);
  }

  // Each of these is in order.
  std::span<const Turn> turns() const { return turns_; }
  std::span<const jinja::Span> copies() const { return copies_; }
  std::span<const jinja::Span> generations() const { return generations_; }

  // The record's text that overlaps these bytes.
  std::span<const jinja::Span> copies_in(std::uint32_t begin, std::uint32_t end) const;

  // Where the template's own text starts that leads up to `end`, at `begin` or later.
  std::uint32_t template_text_before(std::uint32_t end, std::uint32_t begin = 0) const;

 private:
  void flatten_loops();

  std::string_view text_;
  std::vector<Turn> turns_;
  std::vector<jinja::Span> copies_;
  std::vector<jinja::Span> generations_;
  std::vector<jinja::Span> loops_;
  std::vector<jinja::Span> open_;
};

// A generation prompt, as it stands to the start of the reply's turn.
struct Prompt {
  std::string text;  // what falls inside the turn. None, if the template writes the header with the question
  std::string left_out;  // whitespace before the turn that the prompt stops short of
  bool operator==(const Prompt&) const = default;

  // False for the template of a judge, which quotes the replies and then prompts for a verdict.
  bool fits(const Transcript& transcript, const Turn& turn) const;
};

// `prompted` is the conversation up to that turn, with its generation prompt.
std::optional<Prompt> prompt_within(const Transcript& whole, const Turn& turn, const Transcript& prompted);

// How a template closes a plain reply that is followed by another question.
struct Closing {
  std::string token;             // or empty if it writes no special token
  std::string trailer;           // what follows that in the same turn
  bool is_by_next_turn = false;  // as in GLM, whose reply ends when the model writes <|user|>

  static Closing of(const Transcript& transcript, const Turn& turn, const SpecialTokens& special);
};

// What follows the prompt, up to and including the token that ends the turn.
Range reply_in(const Transcript& transcript, const Turn& turn, const Prompt& prompt, const Closing& closing,
               const SpecialTokens& special);

}  // namespace tessera::chat

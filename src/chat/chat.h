// Conversations: a record's fields in; the text, and which of its bytes are trained, out. It knows no tokens.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/error.h"
#include "base/train_on.h"

namespace tessera::chat {

// This record cannot be used, though others may be. The message gives the cause, with no place or next step.
class BadConversation : public Error {
 public:
  using Error::Error;
};

// There is no template, or it cannot be run, or its turns cannot be told apart. This ends the run.
class UnusableTemplate : public Error {
 public:
  using Error::Error;
};

struct Options {
  std::string chat_template;               // a Jinja file or a model; empty for the tokenizer's own
  std::vector<std::string> template_args;  // each is NAME=VALUE
  TrainOn train_on = TrainOn::assistant;
};

// What a template needs to know of the tokenizer.
struct TokenizerInfo {
  std::string name;  // a path or a hub name; empty for the built-in one
  // The texts of BOS and EOS, or empty. They serve where the tokenizer's files name none.
  std::string bos_token;
  std::string eos_token;
  std::vector<std::string> special_tokens;  // their texts, to find the one that ends a turn
};

// The fields of a record that can make up a conversation.
struct Record {
  enum Field : std::uint8_t {
    messages,  // or the list that the user named
    conversations,
    prompt,
    completion,
    instruction,
    input,
    output,
    history,
    system,
    tools,
    chat_template_kwargs
  };
  static constexpr std::array<std::string_view, 11> kNames = {
      "messages", "conversations", "prompt", "completion", "instruction",         "input",
      "output",   "history",       "system", "tools",      "chat_template_kwargs"};

  std::array<std::string_view, kNames.size()> json;  // each value as JSON text in UTF-8; empty if absent

  // A table fills every struct up with nulls, even in a tool's arguments, where a null in JSON is a value.
  bool is_from_table = false;

  bool has(Field field) const { return !json[field].empty() && !json[field].starts_with("null"); }

  // Whether it has the fields of some layout.
  bool is_conversation() const {
    return has(messages) || has(conversations) || (has(prompt) && has(completion)) ||
           (has(instruction) && has(output));
  }
};

// Bytes [begin, end) of a text.
struct Range {
  std::uint32_t begin;
  std::uint32_t end;
  bool operator==(const Range&) const = default;
};

// Both lists are in order, and their ranges are not empty and do not touch.
struct Rendered {
  PaddedText text;
  std::span<const Range> from_record;  // here the text of a special token is only text
  std::span<const Range> trained;      // a token is trained if any of its bytes is

  // The record was a prompt and a completion, as strings. No template was used, and the caller adds the EOS.
  bool is_plain = false;
};

// What the threads of a run share. The template is read when the first conversation needs it, so a run over
// plain text neither pays for it nor needs one.
class Format {
 public:
  // Fails at once for a malformed option, and for a template that the user named and that cannot be used.
  Format(const Options& options, TokenizerInfo tokenizer);
  Format(const Format&) = delete;
  Format& operator=(const Format&) = delete;
  ~Format();

  // The files that a template would be read from, which no output may overwrite.
  static std::vector<std::string> files(const Options& options, const std::string& tokenizer_name);

  // The template's own text, for a conversation without tools.
  std::string source() const;

  // The shards of a run must agree on the date. uses_date() says whether a template may ask for it, and is
  // false if there is none. has_used_date() says whether one has.
  std::string date() const;
  bool uses_date() const;
  bool has_used_date() const;

 private:
  friend class Renderer;
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// One for each thread. The format must outlive it.
class Renderer {
 public:
  explicit Renderer(const Format& format);
  Renderer(Renderer&&) noexcept;
  ~Renderer();

  // The result lasts until the next call. Throws BadConversation or UnusableTemplate.
  Rendered render(const Record& record);

  // The text alone, with the generation prompt if asked. The turns need not be told apart for that.
  std::string_view text_of(const Record& record, bool add_prompt);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace tessera::chat

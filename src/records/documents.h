// Documents as every input format yields them: in batches, each with its text, its place and the fields that
// were asked for.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "chat/chat.h"
#include "records/corpus.h"
#include "records/json/json_record.h"

namespace tessera {

// The most that is held in one piece: a record, or a stretch of text that cannot be cut.
constexpr std::size_t kMaxWholeBytes = std::size_t{256} << 20;

struct DocumentRequest {
  std::vector<std::string> fields;  // wanted beside the text; "a.b" reaches inside
  bool needs_text = true;           // whether a record without it is bad

  // As Tokenizer::last_cut. With it, long plain text comes in fragments. Without it, documents are whole.
  std::function<std::size_t(std::string_view)> last_cut;

  // With it, a record that has no text may be a conversation, and so may a list that the options name as the
  // text's field. Its text is then what the format renders.
  const chat::Format* conversations = nullptr;
  std::string no_conversation_with;  // if given, one of `fields`: a record that has it is something else
};

// Only the first text can continue a document, and only the last can leave one open.
struct DocumentBatch {
  struct Place {
    std::uint32_t file;
    std::uint64_t line;  // for DocumentSource::line_of()
    bool is_record = false;
  };

  Buffer<PaddedText> texts;  // stripped and repaired as the options say
  Buffer<Place> places;
  bool continues = false;
  bool is_open = false;

  // For each text, if more than that was asked for: its own field, then those of the request.
  Buffer<JsonValue> values;

  // For each text, if the options keep fields: the members of a JSON object, as in "id":7,"url":null.
  Buffer<std::string_view> kept;

  // Up to the last text that is a conversation.
  Buffer<std::optional<chat::Rendered>> conversations;

  // Null for a plain document. A conversation is never cut into fragments.
  const chat::Rendered* conversation(std::size_t i) const {
    if (i >= conversations.size()) return nullptr;
    const std::optional<chat::Rendered>& rendered = conversations[i];
    return rendered ? &*rendered : nullptr;
  }

  bool starts_document(std::size_t i) const { return i != 0 || !continues; }
  bool ends_document(std::size_t i) const { return i + 1 != texts.size() || !is_open; }
};

// One document of a batch, or a fragment of one.
struct Document {
  const DocumentBatch& batch;
  std::size_t index;
  const CorpusFile& file;
  std::uint64_t line;                  // from 1
  std::span<const std::string> names;  // of its values
  std::string_view advice;             // if given, the next step where a field is missing

  bool is_record() const { return batch.places[index].is_record; }
  const chat::Rendered* conversation() const { return batch.conversation(index); }
  std::string_view kept() const { return batch.kept.empty() ? "" : batch.kept[index]; }
  const JsonValue& value(std::string_view field) const;
  bool has(std::string_view field) const { return value(field).type > JsonValue::Type::null; }

  // These throw BadRecord if the field is absent or of another type. number() also reads "3", and strings()
  // stops after one more than `max`.
  PaddedText text() const;
  std::string string(std::string_view field) const;
  std::vector<std::string> strings(std::string_view field, std::size_t max) const;
  double number(std::string_view field) const;
};

}  // namespace tessera

// Documents as every input format yields them: in batches, each with its text, its place and the fields that
// were asked for.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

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
};

// Only the first text can continue a document, and only the last can leave one open.
struct DocumentBatch {
  struct Place {
    std::uint32_t file;
    std::uint64_t line;  // from 0, and from the start of the file or of the batch, whichever is later
  };

  Buffer<PaddedText> texts;  // stripped and repaired as the options say
  Buffer<Place> places;
  bool continues = false;
  bool is_open = false;

  // For each text, if more than that was asked for: its own field, then those of the request.
  Buffer<JsonValue> values;

  bool starts_document(std::size_t i) const { return i != 0 || !continues; }
  bool ends_document(std::size_t i) const { return i + 1 != texts.size() || !is_open; }
};

// One document of a batch, or a fragment of one.
struct Document {
  const DocumentBatch& batch;
  std::size_t index;
  const CorpusFile& file;
  std::span<const std::string> names;  // of its values

  bool is_record() const { return has_records(file.layout); }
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

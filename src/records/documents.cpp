#include "records/documents.h"

#include "base/parse_number.h"
#include "records/json/json_record.h"
#include "records/text/chunk_joiner.h"
#include "records/text/chunk_reader.h"
#include "records/text/clean_text.h"
#include "records/text/input_report.h"
#include "records/text/section_documents.h"

namespace tessera {
namespace {

using Type = JsonValue::Type;

// What stays the same from one document to the next.
struct Reading {
  const InputOptions& options;
  InputReport report;
  JsonRecordParser records;
};

// Each question about a record parses it anew, which is nothing beside running a model on it.
class DocumentInChunk : public Document {
 public:
  DocumentInChunk(Reading& reading, const CorpusFile& file, const RawDocument& raw, std::uint64_t offset)
      : reading_(reading), file_(file), raw_(raw), offset_(offset) {}

  std::string text() const override {
    const std::string text =
        is_record() ? string(reading_.options.field.value_or("text")) : cleaned(raw_.text);
    return reading_.options.strip ? std::string(strip_right(strip_left(text))) : text;
  }

  bool is_record() const override { return file_.layout == Layout::records; }

  bool has(std::string_view field) const override {
    const Type type = find(field).type;
    return type != Type::absent && type != Type::null;
  }

  std::string string(std::string_view field) const override { return string_of(find(field), field); }

  std::vector<std::string> strings(std::string_view field) const override {
    std::vector<JsonValue> elements;
    require(find(field, &elements), Type::list, field);
    std::vector<std::string> texts;
    texts.reserve(elements.size());
    for (const JsonValue& element : elements) texts.push_back(string_of(element, field));
    return texts;
  }

  double number(std::string_view field) const override {
    const JsonValue value = find(field);
    const std::string_view token = value.token;
    const std::string_view digits = value.type == Type::string ? token.substr(1, token.size() - 2) : token;
    if (const std::optional<double> number = parse_number<double>(digits)) return *number;
    require(value, Type::number, field);
    throw BadRecord(fmt::format("\"{}\" is out of range; fix the record, or use --bad-records skip", field));
  }

 private:
  JsonValue find(std::string_view field, std::vector<JsonValue>* elements = nullptr) const {
    return is_record() ? reading_.records.find(raw_.text, field, elements) : JsonValue();
  }

  void require(const JsonValue& value, Type type, std::string_view field) const {
    if (!is_record()) throw BadRecord(fmt::format("plain text has no field \"{}\"; use --jsonl", field));
    reading_.records.require(value, type, raw_.text, field);
  }

  std::string string_of(const JsonValue& value, std::string_view field) const {
    require(value, Type::string, field);
    Buffer<char> text(value.token.size());
    return cleaned({text.data(), reading_.records.unescape(value, text.data())});
  }

  std::string cleaned(std::string_view text) const {
    if (is_utf8(text)) return std::string(text);
    reading_.report.invalid_utf8(offset_ + utf8::find_invalid(raw_.text));
    Buffer<char> valid;
    return std::string(reading_.options.invalid_utf8 == InvalidUtf8::replace ? append_valid_utf8(valid, text)
                                                                             : text);
  }

  Reading& reading_;
  const CorpusFile& file_;
  RawDocument raw_;
  std::uint64_t offset_;
};

}  // namespace

void read_documents(const Corpus& corpus, Progress& progress,
                    const std::function<void(const Document&)>& visit) {
  ChunkReader reader(corpus, progress);
  ChunkJoiner joiner(corpus, nullptr);
  Reading reading{corpus.options(), InputReport(corpus)};
  Chunk chunk;
  while (!reader.at_end()) {
    reader.take(chunk);
    reader.load(chunk);
    if (!joiner.join(chunk)) continue;
    for (const Section& section : chunk.sections) {
      const CorpusFile& file = corpus.files()[section.file];
      reading.report.start_section(section);
      reading.report.end_section(for_each_document(chunk, section, file.layout, [&](const RawDocument& raw) {
        const std::uint64_t offset = section.offset + (raw.text.data() - chunk.text_of(section).data());
        try {
          visit(DocumentInChunk(reading, file, raw, offset));
        } catch (const BadRecord& error) {
          reading.report.bad_records(1, raw.line, error.what());
        }
      }));
    }
    if (chunk.failure) std::rethrow_exception(chunk.failure);
  }
  reading.report.finish();
}

}  // namespace tessera

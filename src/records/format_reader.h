// What an input format provides to DocumentSource, and what it is given. Stripping, repairing and reporting
// are the same for all formats, and are done here.
#pragma once

#include <exception>
#include <memory>

#include "base/pipeline.h"
#include "base/text.h"
#include "records/documents.h"
#include "records/text/clean_text.h"
#include "streams/byte_stream.h"

namespace tessera {

// Only a plain text can be tokenized as the bytes that it has.
[[noreturn]] void reject_invalid_utf8(std::string_view field);

struct ReaderSetup {
  const Corpus& corpus;
  DocumentRequest request;
  std::vector<std::string> names;  // of the text's field, of the request's fields, and of those that are kept
  std::vector<std::string>
      record_names;                   // the same, and then those of a conversation if the request takes any
  std::unique_ptr<ByteStream>& pipe;  // the next file, if it had to be opened to tell its format
  ReadWatchers watchers;
  std::size_t slots;
  std::size_t workers;

  // The names without those that are only kept.
  std::span<const std::string> needed_names() const {
    return std::span(names).first(names.size() - corpus.options().keep.size());
  }

  // Whether a table may have conversations. `has_column` is given an index of record_names.
  bool has_conversation_columns(const std::function<bool(std::size_t)>& has_column) const;

  // For formats that declare their columns. Fails if the run cannot do without names[i].
  void check_missing_column(std::size_t i, std::string_view file, std::string_view listed_columns) const;
};

// Fills a batch, on any thread. What is wrong with the input is kept, to be told in the input's order.
class BatchBuilder {
 public:
  struct Problem {
    std::size_t before;  // the index of the text that follows it
    DocumentBatch::Place place;
    std::string message;
    std::string warning_kind;  // empty for a bad record
    bool is_fatal = false;     // even if bad records are to be skipped
  };

  explicit BatchBuilder(const ReaderSetup& setup) : setup_(setup) {}

  const InputOptions& options() const { return setup_.corpus.options(); }
  const CorpusFile& file() const { return setup_.corpus.files()[place.file]; }
  std::span<const std::string> names() const { return names_; }
  std::span<const std::string> record_names() const { return setup_.record_names; }
  bool is_kept(std::size_t i) const {
    return i < names_.size() && i + options().keep.size() >= names_.size();
  }

  // Whether the fields of a conversation are wanted of a record whose text's field holds this.
  bool may_be_conversation(const JsonValue& text) const;

  // `values` has one for each of names(), or of record_names(). Throws BadRecord.
  void add_record(PaddedText text, std::span<JsonValue> values) {
    if (values.size() > names_.size() && may_be_conversation(values[0]) && add_conversation(text, values))
      return;
    if (needs_text_ && values[0].type != JsonValue::Type::string)
      values[0].require(JsonValue::Type::string, names_[0]);
    add(text, values.first(names_.size()));
  }

  // `values` has one for each name, or none for plain text. `text` must last as long as the batch.
  void add(PaddedText text, std::span<const JsonValue> values = {}, bool starts = true, bool ends = true) {
    if (names_.size() > 1 || !needs_text_) add_fields(values);
    if (strips_ && starts) text = PaddedText::assume(strip_left(text));
    if (strips_ && ends) text = PaddedText::assume(strip_right(text));
    batch.texts.push_back(text);
    batch.places.push_back({place.file, place.line, !values.empty()});
    batch.continues |= !starts;
    batch.is_open = !ends;
  }

  // What to use in place of `text`, which is not UTF-8. `where` is its place in the file, as "byte 7".
  PaddedText repair(std::string_view text, std::string_view where);

  // Of warnings of one kind, the run gives the first, with its file's name in front.
  void warn(std::string_view kind, std::string_view message);

  // Notes a bad record, and throws it again unless such records are to be skipped.
  void reject(const BadRecord& error);

  // Ends the run at this place, for what is wrong with the whole file.
  [[noreturn]] void refuse(const std::string& message);

  // Room for text that is not in the input as it is. keep() takes what was written there, up to `end`.
  char* room(std::size_t size);
  PaddedText keep(const char* end);
  PaddedText copy(std::string_view text) {
    char* const start = room(text.size());
    return keep(start + text.copy(start, text.size()));
  }

  void clear();

  DocumentBatch batch;
  DocumentBatch::Place place{};  // of the next document; in the end, of the next batch
  std::vector<Problem> problems;
  std::exception_ptr failure;                           // what ended the batch early
  std::vector<bool> has_seen_kept;                      // in any batch so far
  std::unique_ptr<chat::Renderer>* renderer = nullptr;  // the thread's own, which is made on first use

 private:
  void add_fields(std::span<const JsonValue> values);
  bool add_conversation(std::string_view text, std::span<JsonValue> values);
  std::span<const chat::Range> copy(std::span<const chat::Range> ranges);

  const ReaderSetup& setup_;
  std::span<const std::string> names_ = setup_.names;
  bool needs_text_ = setup_.request.needs_text;
  bool strips_ = options().strip;
  std::vector<Buffer<char>> storage_ = std::vector<Buffer<char>>(1);
  std::size_t used_ = 0;  // of the last
  Buffer<char> kept_;
};

// Reads its files in chunks. Each chunk goes through these four steps, and `slot` is its own meanwhile.
class FormatReader {
 public:
  virtual ~FormatReader() = default;

  // In order: decides what the next chunk is, and moves `file` past those that it finishes.
  virtual Pipeline::Taken take(std::size_t slot, std::uint32_t& file) = 0;

  // On any thread: reads what take() did not have to.
  virtual void load(std::size_t /*slot*/) {}

  // In order: passes the chunk's unfinished end on to the next. Returns false if that was all of it.
  virtual bool join(std::size_t /*slot*/) { return true; }

  // On any thread.
  virtual void parse(std::size_t slot, std::size_t worker, BatchBuilder& out) = 0;
};

template <class Reader>
std::unique_ptr<FormatReader> make_reader(const ReaderSetup& setup) {
  return std::make_unique<Reader>(setup);
}

struct InputFormat {
  std::unique_ptr<FormatReader> (*make_reader)(const ReaderSetup& setup);

  // A place near `wanted` at which a shard can begin, from 0 to the file's size. It never falls as `wanted`
  // rises, and depends on nothing else, so neighbouring shards agree on it.
  std::uint64_t (*shard_start)(const Corpus& corpus, const CorpusFile& file, std::uint64_t wanted);

  // The lines or rows before `file.begin`.
  std::uint64_t (*lines_before)(const CorpusFile& file);
};

extern const InputFormat kTextFormat;
extern const InputFormat kTableFormat;
extern const InputFormat kMemoryFormat;

inline const InputFormat& format_of(const CorpusFile& file) {
  if (file.layout == Layout::memory) return kMemoryFormat;
  return file.layout == Layout::table ? kTableFormat : kTextFormat;
}

}  // namespace tessera

#include "eval/unit_reader.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/utf8.h"
#include "corpus/tokenize_corpus.h"
#include "eval/continuations.h"
#include "eval/text_meter.h"
#include "eval/windows.h"
#include "records/documents.h"

namespace tessera::eval {
namespace {

WindowCutter make_cutter(const Plan& plan, const UnitSink& sink) {
  const std::optional<std::uint64_t> stride = plan.task().stride;
  return stride ? WindowCutter::strided(plan.window(), *stride, sink)
                : WindowCutter::rolling(plan.window(), plan.bos_token(), sink);
}

std::uint64_t whole_number(const Document& record, std::string_view field) {
  const double value = record.number(field);
  if (!(value >= 0 && value < 0x1p53) || value != std::floor(value)) {
    throw BadRecord(fmt::format("\"{}\" is {}, not a whole number from 0; correct it", field, value));
  }
  return static_cast<std::uint64_t>(value);
}

std::size_t count_characters(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, utf8::is_continuation));
}

class TextReader {
 public:
  TextReader(const Plan& plan, const Tokenizer& tokenizer, const UnitSink& sink)
      : plan_(plan),
        options_(plan.task()),
        tokenizer_(tokenizer),
        sink_(sink),
        rules_{plan.window(), [&plan] { return plan.bos_token(); }, options_.top_k.has_value()} {}

  // Plain text streams through, whatever its length. Records, which have fields, are read one at a time.
  void read() {
    const Corpus corpus(options_.input);
    const auto is_streamed = [&](const CorpusFile& file) {
      return file.layout != Layout::records && !options_.last_word;
    };
    const std::vector<CorpusFile>& files = corpus.files();
    for (auto file = files.begin(); file != files.end();) {
      const CorpusFile& first = *file;
      InputOptions alike = options_.input;
      alike.paths.clear();
      for (; file != files.end() && is_streamed(*file) == is_streamed(first); ++file) {
        if (!alike.text) alike.paths.push_back(file->path);
      }
      if (is_streamed(first)) {
        with_place(first.name, [&] { keep_to(Protocol::documents); });
        stream_documents(Corpus(alike));
      } else {
        read_documents(Corpus(alike), silent_, [&](const Document& record) { add_record(record); });
      }
    }
  }

 private:
  void stream_documents(const Corpus& corpus) {
    const auto deliver = [&](const TokenBatch& batch, std::size_t) {
      for (const Fragment& fragment : batch.fragments) {
        meter_.add(fragment.text);
        cutter().add(batch.ids_of(fragment),
                     rules_.for_debug_file ? batch.spans_of(fragment) : std::span<const TextSpan>(),
                     fragment.first_byte);
        if (fragment.ends_document) cutter().end_document(meter_.finish());
      }
      return true;
    };
    // The model runs inside the sink and needs the real pool; beside it, tokenizing takes no time.
    ThreadPool this_thread(1);
    tokenize_corpus(corpus, tokenizer_, {.spans = rules_.for_debug_file}, this_thread, silent_,
                    {.deliver = deliver});
  }

  void add_record(const Document& record) {
    if (!encoder_) encoder_ = tokenizer_.make_encoder();
    const Protocol protocol = protocol_of(record);
    if (protocol == Protocol::documents) return add_document(record);
    if (options_.stride) fail_usage("--stride is for documents, and these records have a context; drop it");
    Unit unit = protocol == Protocol::choices ? choices_of(record) : continuation_of(record);
    keep_to(protocol);
    unit.protocol = protocol;
    unit.document = records_++;
    sink_(std::move(unit));
  }

  Protocol protocol_of(const Document& record) const {
    if (options_.last_word) return Protocol::continuations;
    if (!record.is_record() || options_.input.field) return Protocol::documents;
    // A record with no text and only some of another protocol's fields is told which one it lacks.
    const bool has_text = record.has("text");
    if (has_text && !record.has("context")) return Protocol::documents;
    if (record.has("choices")) return Protocol::choices;
    const bool continues = record.has("continuation") || (!has_text && record.has("context"));
    return continues ? Protocol::continuations : Protocol::documents;
  }

  void keep_to(Protocol protocol) {
    if (protocol_.value_or(protocol) != protocol) {
      constexpr const char* kNames[] = {"documents", "continuations", "multiple choice"};
      throw BadRecord(fmt::format("{} cannot follow {} in one run; evaluate them apart",
                                  kNames[static_cast<int>(protocol)], kNames[static_cast<int>(*protocol_)]));
    }
    protocol_ = protocol;
  }

  void add_document(const Document& record) {
    const std::string text = record.text();
    const EncodedText encoded = encode_record(text, *encoder_);
    meter_.add(text);
    TextSize size = meter_.finish();
    if (record.has("original_bytes")) size.bytes = whole_number(record, "original_bytes");
    if (record.has("original_words")) size.words = whole_number(record, "original_words");
    keep_to(Protocol::documents);
    cutter().add(encoded.ids, rules_.for_debug_file ? encoded.spans : std::span<const TextSpan>(), 0);
    cutter().end_document(size);
  }

  Unit continuation_of(const Document& record) {
    if (!options_.last_word) {
      return continue_context(record.string("context"), {{record.string("continuation")}}, *encoder_, rules_);
    }
    const std::string text = record.text();
    const std::size_t space = text.rfind(' ');
    const std::size_t join = space == std::string::npos ? 0 : space;
    return continue_context(text.substr(0, join), {{text.substr(join)}}, *encoder_, rules_);
  }

  Unit choices_of(const Document& record) {
    std::vector<std::string> choices = record.strings("choices");
    const std::uint64_t label = whole_number(record, "label");
    if (label >= choices.size()) {
      throw BadRecord(
          fmt::format("\"label\" is {}, but there are {} choices; count them from 0", label, choices.size()));
    }
    std::vector<std::size_t> characters;
    for (std::string& choice : choices) {
      characters.push_back(count_characters(choice));
      choice.insert(0, options_.choice_delimiter);
    }
    Unit unit = continue_context(record.string("context"), choices, *encoder_, rules_);
    unit.label = label;
    unit.choice_characters = std::move(characters);
    return unit;
  }

  // Made on first use, since only rolling windows always need a BOS token.
  WindowCutter& cutter() { return cutter_ ? *cutter_ : cutter_.emplace(make_cutter(plan_, sink_)); }

  const Plan& plan_;
  const Task& options_;
  const Tokenizer& tokenizer_;
  const UnitSink& sink_;
  ContinuationRules rules_;
  Progress silent_;
  std::unique_ptr<Encoder> encoder_;
  std::optional<Protocol> protocol_;
  std::optional<WindowCutter> cutter_;
  TextMeter meter_;
  std::uint64_t records_ = 0;
};

}  // namespace

void read_text_units(const Plan& plan, const Tokenizer& tokenizer, const UnitSink& sink) {
  TextReader(plan, tokenizer, sink).read();
}

// Bytes and words are those of the decoded text, without special tokens.
void read_token_units(const Plan& plan, const TokenInputOptions& input, const UnitSink& sink) {
  TokenReader reader(input, plan.vocabulary());
  WindowCutter cutter = make_cutter(plan, sink);
  TextMeter meter;
  Buffer<char> text;
  for (TokenBatch batch; reader.read(batch);) {
    for (const Fragment& fragment : batch.fragments) {
      text.clear();
      plan.vocabulary().decode(batch.ids_of(fragment), text, fragment.starts_document, true);
      meter.add(PaddedText(text));
      cutter.add(batch.ids_of(fragment), {}, 0);
      if (fragment.ends_document) cutter.end_document(meter.finish());
    }
  }
}

}  // namespace tessera::eval

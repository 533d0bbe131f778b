#include "eval/request_reader.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/utf8.h"
#include "corpus/conversations.h"
#include "eval/continuations.h"
#include "eval/question_advice.h"
#include "eval/windows.h"
#include "records/document_source.h"

namespace tessera::eval {
namespace {

std::uint64_t whole_number(const Document& record, std::string_view field) {
  const double value = record.number(field);
  if (!(value >= 0 && value < 0x1p53) || value != std::floor(value)) {
    throw BadRecord(fmt::format("\"{}\" is {}, not a whole number from 0; correct it", field, value));
  }
  return static_cast<std::uint64_t>(value);
}

// A number from 0, or a letter from A.
std::size_t label_of(const Document& record, std::size_t choices) {
  const std::string text =
      record.value("label").type == JsonValue::Type::string ? record.string("label") : "";
  const bool is_letter = text.size() == 1 && text[0] >= 'A' && text[0] <= 'Z';
  const std::uint64_t label = is_letter ? text[0] - 'A' : whole_number(record, "label");
  if (label >= choices) {
    throw BadRecord(fmt::format("\"label\" is {}, but there are {} choices; count them from {}",
                                is_letter ? text : std::to_string(label), choices, is_letter ? 'A' : '0'));
  }
  return label;
}

std::size_t count_characters(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, utf8::is_continuation));
}

class TextReader {
 public:
  TextReader(const Plan& plan, const RequestSink& sink)
      : plan_(plan),
        options_(plan.task()),
        tokenizer_(*plan.tokenizer().get()),
        sink_([this, &sink](Request&& request) {
          if (request.ends_document) request.origin = origin_;
          sink(std::move(request));
        }),
        rules_{plan.window(), [&plan] { return plan.bos_token(); }, plan.vocabulary().adds_bos,
               options_.top_k.has_value()} {}

  // The model runs inside the sink and needs the real pool. Beside it, reading takes no time.
  void read(Log& log) {
    const Corpus corpus(options_.input);
    DocumentRequest wanted{.fields = {"label", "original_bytes", "original_words"}, .needs_text = false};
    wanted.fields.insert(wanted.fields.end(), std::begin(kQuestionFields), std::end(kQuestionFields));
    if (!options_.last_word) {
      wanted.last_cut = std::bind_front(&Tokenizer::last_cut, &tokenizer_);
      wanted.conversations = &conversations_.format();
      wanted.no_conversation_with = "context";
    }
    ThreadPool this_thread(1);
    Progress silent;
    DocumentSource(corpus, wanted, {this_thread, silent, log}).for_each([&](Document document) {
      if (document.batch.starts_document(document.index))
        origin_ = {document.file.path, document.line, std::string(document.kept())};
      if (const chat::Rendered* conversation = document.conversation())
        return add_conversation(*conversation);
      if (!options_.input.field && !options_.last_word) advise_on_questions(document);
      if (document.is_record() || options_.last_word) return add_record(document);
      with_place(document.file.name, [&] { add_document(document); });
    });
    conversations_.finish(options_.input, log);
  }

 private:
  void add_conversation(const chat::Rendered& rendered) {
    keep_to(Protocol::documents);
    if (!std::exchange(has_checked_template_[rendered.is_plain ? 1 : 0], true))
      plan_.tokenizer().require_one_template(options_.input.chat.chat_template, rendered.is_plain);
    if (plan_.tokenizer().is_checked()) check_messages(rendered);
    ConversationEncoder& encoder = conversation_encoder_;
    encoder.encode(rendered, {});
    cutter_.add({.ids = encoder.ids(),
                 .trained = encoder.trained(),
                 .spans = rules_.for_debug_file ? encoder.spans() : std::span<const TextSpan>()});
    cutter_.end_document();
  }

  // A conversation is encoded by a tokenizer of its own, which is not compared with the baseline's.
  void check_messages(const chat::Rendered& rendered) {
    for (const chat::Range range : rendered.from_record) {
      ids_.clear();
      encoder_->encode(rendered.text.substr(range.begin, range.end - range.begin), ids_, nullptr);
    }
  }

  void add_record(const Document& record) {
    const Protocol protocol = protocol_of(record);
    if (protocol == Protocol::documents) return add_document(record);
    plan_.check_fits_continuations();
    Request request = protocol == Protocol::choices ? choices_of(record) : continuation_of(record);
    keep_to(protocol);
    request.protocol = protocol;
    request.document = records_++;
    sink_(std::move(request));
  }

  Protocol protocol_of(const Document& record) const {
    if (options_.last_word) return Protocol::continuations;
    if (options_.input.field) return Protocol::documents;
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

  void add_document(const Document& document) {
    const PaddedText text = document.text();
    const auto original = [&](std::string_view field) {
      return document.has(field) ? std::optional(whole_number(document, field)) : std::nullopt;
    };
    const std::optional<std::uint64_t> bytes = original("original_bytes");
    const std::optional<std::uint64_t> words = original("original_words");
    keep_to(Protocol::documents);
    const bool ends = document.batch.ends_document(document.index);
    // llama.cpp drops one as it reads its file.
    const bool drops_newline = options_.llama_cpp && plan_.window_rules() == WindowRules::current;
    add_text(drops_newline && ends && text.ends_with('\n') ? text.substr(0, text.size() - 1) : text);
    if (!ends) return;
    document_bytes_ = 0;
    cutter_.end_document(bytes, words);
  }

  // A record comes whole, and is tokenized in steps so that its tokens are never all held.
  void add_text(PaddedText text) {
    constexpr std::size_t kStep = 1 << 20;
    while (!text.empty()) {
      std::size_t size = 0;
      for (std::size_t end = kStep; size == 0; end *= 2)
        size = end < text.size() ? tokenizer_.last_cut(text.substr(0, end)) : text.size();
      ids_.clear();
      spans_.clear();
      encoder_->encode(text.substr(0, size), ids_, rules_.for_debug_file ? &spans_ : nullptr,
                       document_bytes_ == 0 ? TextStart::document : TextStart::cut);
      cutter_.add(
          {.ids = ids_, .spans = spans_, .first_byte = document_bytes_, .text = text.substr(0, size)});
      document_bytes_ += size;
      text = text.substr(size);
    }
  }

  Request continuation_of(const Document& record) {
    if (!options_.last_word) {
      const std::string context = record.string("context");
      const std::string continuation = record.string("continuation");
      if (!options_.allow_split_join) refuse_glued_words(context, continuation);
      return continue_context(context, {{continuation}}, *encoder_, rules_);
    }
    const std::string text(record.text());
    const std::size_t space = text.rfind(' ');
    const std::size_t join = space == std::string::npos ? 0 : space;
    return continue_context(text.substr(0, join), {{text.substr(join)}}, *encoder_, rules_);
  }

  Request choices_of(const Document& record) {
    constexpr std::size_t kMaxChoices = 100'000;
    std::vector<std::string> choices = record.strings("choices", kMaxChoices);
    if (choices.size() > kMaxChoices)
      throw BadRecord(fmt::format("more than {} choices; give fewer", kMaxChoices));
    const std::size_t label = label_of(record, choices.size());
    std::vector<std::size_t> characters;
    for (std::string& choice : choices) {
      characters.push_back(count_characters(choice));
      choice.insert(0, options_.choice_delimiter);
    }
    Request request = continue_context(record.string("context"), choices, *encoder_, rules_);
    request.label = label;
    request.choice_characters = std::move(characters);
    return request;
  }

  const Plan& plan_;
  const Task& options_;
  const Tokenizer& tokenizer_;
  RequestSink sink_;
  Origin origin_;
  ContinuationRules rules_;
  std::unique_ptr<Encoder> encoder_ = tokenizer_.make_encoder();
  Conversations conversations_{options_.input.chat, plan_.tokenizer().options(), tokenizer_};
  ConversationEncoder conversation_encoder_{conversations_, *encoder_};
  bool has_checked_template_[2] = {};  // for conversations that use it, and for plain ones
  Buffer<TokenId> ids_;
  Buffer<TextSpan> spans_;
  std::uint64_t document_bytes_ = 0;
  std::optional<Protocol> protocol_;
  WindowCutter cutter_{plan_, sink_};
  std::uint64_t records_ = 0;
};

}  // namespace

void read_text_requests(const Plan& plan, Log& log, const RequestSink& sink) {
  TextReader(plan, sink).read(log);
}

void read_token_requests(const Plan& plan, const TokenInputOptions& input, Log& log,
                         const RequestSink& sink) {
  TokenReader reader(input, plan.vocabulary(), log);
  WindowCutter cutter(plan, sink);
  for (TokenBatch batch; reader.read(batch);) {
    for (const Fragment& fragment : batch.fragments) {
      DocumentPart part{.ids = batch.ids_of(fragment)};
      if (fragment.has_labels) part.trained = batch.trained_of(fragment);
      cutter.add(part);
      if (fragment.ends_document) cutter.end_document();
    }
  }
}

}  // namespace tessera::eval

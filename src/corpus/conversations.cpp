#include "corpus/conversations.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/outputs.h"
#include "records/document_source.h"

namespace tessera {
namespace {

std::string name_for_template(const TokenizerOptions& named) {
  return is_builtin_tokenizer(named.name) ? "" : named.name;
}

chat::TokenizerInfo info_of(const TokenizerOptions& named, const Vocabulary& vocabulary) {
  const auto text_of = [&](std::optional<TokenId> id) {
    return std::string(id ? vocabulary.bytes(*id) : "");
  };
  chat::TokenizerInfo info{name_for_template(named), text_of(vocabulary.named_bos), text_of(vocabulary.eos)};
  for (TokenId id = 0; id < vocabulary.size(); ++id) {
    if (vocabulary.kind(id) == TokenKind::special) info.special_tokens.emplace_back(vocabulary.bytes(id));
  }
  return info;
}

bool is_blank(std::string_view text) { return text.find_first_not_of(" \t\r\n") == text.npos; }

// Some special tokens take the whitespace around them, which may be a message's.
TextSpan without_whitespace(TextSpan span, std::string_view text) {
  while (span.end - span.start > 1 && is_blank(text.substr(span.start, 1))) ++span.start;
  while (span.end - span.start > 1 && is_blank(text.substr(span.end - 1, 1))) --span.end;
  return span;
}

// Looks at the first record of the whole input, on which all shards agree.
bool begins_with_conversation(InputOptions input) {
  input.shard = {};
  const Corpus corpus(input);
  ThreadPool this_thread(1);
  Progress silent;
  DocumentSource source(corpus, {.needs_text = false}, {this_thread, silent, Log::silent()});
  bool found = false;
  source.run([&](std::size_t slot) {
    const DocumentBatch& batch = source.batch(slot);
    if (batch.texts.empty()) return true;
    // A record's first value is its text.
    found = batch.places[0].is_record && batch.values[0].type != JsonValue::Type::string;
    return false;
  });
  return found;
}

// One that was given, of the options that only a conversation follows, or nothing.
std::string option_for_conversations(const chat::Options& options) {
  if (!options.chat_template.empty()) return setting("chat_template");
  if (!options.template_args.empty()) return setting("template_arg");
  return options.train_on == TrainOn::last ? setting("train_on", "last") : "";
}

template <class T>
void prepend(Buffer<T>& values, T value) {
  values.push_back(value);
  std::rotate(values.begin(), values.end() - 1, values.end());
}

}  // namespace

Conversations::Conversations(const chat::Options& options, TokenizerOptions named, const Tokenizer& tokenizer,
                             const Tokenizer* with_special)
    : named_(std::move(named)),
      tokenizer_(tokenizer),
      trains_all_(options.train_on == TrainOn::all),
      format_(options, info_of(named_, tokenizer.vocabulary())),
      with_special_(with_special) {}

const Tokenizer& Conversations::with_special() const {
  if (named_.has_stage_one()) {
    fail_usage("a chat template's text cannot be split into words first; add {}", setting("skip_two_stage"));
  }
  if (named_.allow_special) return tokenizer_;
  const std::lock_guard lock(loading_);
  if (with_special_ == nullptr) {
    TokenizerOptions options = named_;
    options.allow_special = true;
    loaded_ = load_tokenizer(options);
    with_special_ = loaded_.get();
  }
  return *with_special_;
}

void Conversations::finish(const InputOptions& input, Log& log) const {
  if (untrained_ != 0)
    log.warn("{} of {} conversations have no trained token", untrained_.load(), encoded_.load());
  const std::string option = option_for_conversations(input.chat);
  if (!option.empty() && encoded_.load() == plain_.load()) {
    log.warn(
        "{} changes nothing, as no conversation was read; a record is plain text if it has \"text\", or if "
        "its \"prompt\" and \"completion\" are strings",
        option);
  }
  if (input.shard.count > 1 && format_.has_used_date() && template_date(input, named_).empty())
    fail("the chat template writes today's date, which may differ among shards; set SOURCE_DATE_EPOCH");
}

std::vector<std::string> template_files(const InputOptions& input, const TokenizerOptions& named) {
  return chat::Format::files(input.chat, name_for_template(named));
}

std::vector<std::string> files_read_for(const Corpus& corpus, const TokenizerOptions& named) {
  return join_paths({corpus.paths(), named.files(), template_files(corpus.options(), named)});
}

std::string template_date(const InputOptions& input, const TokenizerOptions& named) {
  const chat::Format format(input.chat, {name_for_template(named)});
  if (!format.uses_date()) return "";
  return std::getenv("SOURCE_DATE_EPOCH") != nullptr || begins_with_conversation(input) ? format.date() : "";
}

ConversationEncoder::ConversationEncoder(const Conversations& conversations, Encoder& for_text)
    : conversations_(conversations),
      vocabulary_(conversations.tokenizer_.vocabulary()),
      for_text_(for_text) {}

void ConversationEncoder::encode(const chat::Rendered& rendered, BosEos bos_eos) {
  ids_.clear();
  spans_.clear();
  if (rendered.is_plain) {
    encode_completion(rendered.text);
    // TRL leaves these to the tokenizer's own habit.
    if (!bos_eos.bos && vocabulary_.adds_bos) bos_eos.bos = vocabulary_.bos;
    if (!bos_eos.eos) bos_eos.eos = vocabulary_.eos;
    if (!bos_eos.eos)
      fail_usage("a completion ends with EOS, and the tokenizer declares none; give {}",
                 setting("eos_id", "N"));
  } else {
    encode_templated(rendered);
  }

  trained_.resize(ids_.size());
  std::ranges::fill(trained_, 0);
  for (const chat::Range range : rendered.trained) {
    const auto [first, end] = tokens_in(range, rendered.text);
    std::fill(&trained_[first], &trained_[end], 1);
  }

  if (bos_eos.eos && !ends_with(*bos_eos.eos)) {
    // The model has to produce it only if no other token has ended its turn.
    const bool ends_turn =
        rendered.is_plain || (!ids_.empty() && trained_.end()[-1] != 0 && !is_special(ids_.end()[-1]));
    add(*bos_eos.eos, rendered.text.size(), rendered.text.size());
    trained_.push_back(ends_turn ? 1 : 0);
  }
  if (bos_eos.bos && (ids_.empty() || ids_[0] != *bos_eos.bos)) {
    prepend(ids_, *bos_eos.bos);
    prepend(spans_, TextSpan{0, 0});
    prepend(trained_, std::uint8_t{0});
  }
  if (conversations_.trains_all_) std::ranges::fill(trained_, 1);
  ++conversations_.encoded_;
  if (rendered.is_plain) ++conversations_.plain_;
  if (std::ranges::find(trained_, 1) == trained_.end()) ++conversations_.untrained_;
}

// People often write the EOS at a completion's end themselves, and TRL then adds none.
void ConversationEncoder::encode_completion(PaddedText text) {
  const std::string_view eos = vocabulary_.eos ? vocabulary_.bytes(*vocabulary_.eos) : "";
  const std::size_t end = text.size() - (text.ends_with(eos) ? eos.size() : 0);
  for_text_.encode(text.substr(0, end), ids_, &spans_);
  if (vocabulary_.eos && end != text.size()) add(*vocabulary_.eos, end, text.size());
}

void ConversationEncoder::encode_templated(const chat::Rendered& rendered) {
  if (!with_special_) with_special_ = conversations_.with_special().make_encoder();
  with_special_->encode(rendered.text, ids_, &spans_);
  if (conversations_.named_.allow_special) return;

  // Special tokens that lie in a message. The unknown token is one, and stands for that message's text.
  std::vector<std::size_t> quoted;
  for (const chat::Range range : rendered.from_record) {
    const auto [first, end] = tokens_in(range, rendered.text);
    for (std::size_t i = first; i < end; ++i) {
      if (is_special(ids_[i])) quoted.push_back(i);
    }
  }
  if (quoted.empty()) return;

  // They are text, so all between the template's own special tokens is encoded again.
  std::vector<std::pair<TokenId, TextSpan>> markers;
  for (std::size_t i = 0; i < ids_.size(); ++i) {
    if (is_special(ids_[i]) && !std::ranges::binary_search(quoted, i))
      markers.emplace_back(ids_[i], spans_[i]);
  }
  ids_.clear();
  spans_.clear();
  std::uint32_t done = 0;
  const auto encode_up_to = [&](std::size_t end) {
    const std::size_t first = spans_.size();
    if (end > done)
      for_text_.encode(rendered.text.substr(done, end - done), ids_, &spans_,
                       done == 0 ? TextStart::document : TextStart::piece);
    for (TextSpan& span : std::span(spans_).subspan(first)) span = span.moved_by(done);
  };
  for (const auto& [id, span] : markers) {
    encode_up_to(span.start);
    add(id, span.start, span.end);
    done = span.end;
  }
  encode_up_to(rendered.text.size());
}

// A space that the tokenizer put in has no bytes, and belongs to what follows it.
std::pair<std::size_t, std::size_t> ConversationEncoder::tokens_in(chat::Range range,
                                                                   std::string_view text) const {
  const auto lies_before = [&](TextSpan span) { return std::max(span.end, span.start + 1) <= range.begin; };
  const auto starts_within = [&](TextSpan span) { return span.start < range.end; };
  std::size_t first = std::ranges::partition_point(spans_, lies_before) - spans_.begin();
  std::size_t end = std::ranges::partition_point(spans_, starts_within) - spans_.begin();
  if (first < end && is_special(ids_[first]) && lies_before(without_whitespace(spans_[first], text))) ++first;
  if (first < end && is_special(ids_[end - 1]) && !starts_within(without_whitespace(spans_[end - 1], text)))
    --end;
  return {first, std::max(first, end)};
}

void ConversationEncoder::add(TokenId id, std::size_t start, std::size_t end) {
  ids_.push_back(id);
  spans_.push_back({static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(end)});
}

// Many templates write a newline after the EOS.
bool ConversationEncoder::ends_with(TokenId eos) const {
  std::size_t end = ids_.size();
  while (end != 0 && ids_[end - 1] != eos && is_blank(vocabulary_.bytes(ids_[end - 1]))) --end;
  return end != 0 && ids_[end - 1] == eos;
}

}  // namespace tessera

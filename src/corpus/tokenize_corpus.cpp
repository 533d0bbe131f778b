#include "corpus/tokenize_corpus.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <memory>
#include <vector>

#include "records/document_source.h"

namespace tessera {
namespace {

static_assert(kMaxWholeBytes == kMaxUncutBytes);

// Those of one thread.
struct Encoders {
  std::unique_ptr<Encoder> text;
  std::optional<ConversationEncoder> conversations;
};

// Makes a batch of tokens from one of documents. BOS and EOS tokens are planned first and put in later, since
// the plan may change once earlier batches are known. Aligned so that two threads never share a cache line.
class alignas(128) BatchEncoder {
 public:
  TokenBatch batch;

  void encode(const DocumentBatch& documents, Encoders& encoders, const Corpus& corpus,
              const TokenizeSettings& settings) {
    settings_ = settings;
    batch.clear();
    batch.kept.append(documents.kept);
    batch.fragments.resize(documents.texts.size());
    own_ends_.resize(documents.texts.size());
    for (std::size_t first = 0, end = 0; first < documents.texts.size(); first = end) {
      const std::uint32_t file = documents.places[first].file;
      with_place(corpus.files()[file].name, [&] {
        if (const chat::Rendered* rendered = documents.conversation(first);
            rendered != nullptr && encoders.conversations)
          return add_conversation(*rendered, *encoders.conversations, file, end++);
        for (; end < documents.texts.size() && documents.places[end].file == file &&
               documents.conversation(end) == nullptr;
             ++end) {
          if (documents.texts[end].size() > kMaxUncutBytes) {
            fail("a stretch of text grew past the limit of {} MiB; use {}", kMaxUncutBytes >> 20,
                 setting("invalid_utf8", "keep"));
          }
          // In place: copying a struct whose fields were just written stalls the CPU, which short lines feel.
          new (&batch.fragments[end]) Fragment{.text = documents.texts[end],
                                               .file = file,
                                               .starts_document = documents.starts_document(end),
                                               .ends_document = documents.ends_document(end)};
        }
        encoders.text->encode_each({&documents.texts[first], end - first}, batch.ids,
                                   settings.spans ? &batch.spans : nullptr, &own_ends_[first],
                                   documents.starts_document(first) ? TextStart::document : TextStart::cut);
      });
    }
    if (!batch.trained.empty()) batch.mark_trained();
  }

  // Sets each fragment's range of ids to what it will be. `after_tokens` says that the first fragment goes on
  // with a document that has had a token, so its BOS token is behind it.
  void plan_bos_eos(bool after_tokens) {
    after_tokens_ = after_tokens;
    for (std::size_t i = 0, added = 0; i < batch.fragments.size(); ++i) {
      const auto [bos, eos] = bos_eos_of(i);
      batch.fragments[i].ids_begin = own_begin(i) + added;
      added += (bos ? 1 : 0) + (eos ? 1 : 0);
      batch.fragments[i].ids_end = own_ends_[i] + added;
    }
  }

  void insert_bos_eos() {
    if (batch.fragments.empty()) return;
    insert_among(batch.ids, [](TokenId id, std::uint32_t) { return id; });
    if (settings_.spans)
      insert_among(batch.spans, [](TokenId, std::uint32_t at) { return TextSpan{at, at}; });
    if (!batch.trained.empty()) insert_among(batch.trained, [](TokenId, std::uint32_t) { return 1; });
  }

 private:
  void add_conversation(const chat::Rendered& rendered, ConversationEncoder& encoder, std::uint32_t file,
                        std::size_t i) {
    encoder.encode(rendered, settings_.bos_eos);
    batch.mark_trained();
    batch.ids.append(encoder.ids());
    batch.trained.append(encoder.trained());
    if (settings_.spans) batch.spans.append(encoder.spans());
    batch.fragments[i] = {.text = rendered.text, .file = file, .has_labels = true};
    own_ends_[i] = batch.ids.size();
  }

  std::size_t own_begin(std::size_t i) const { return i == 0 ? 0 : own_ends_[i - 1]; }

  std::pair<bool, bool> bos_eos_of(std::size_t i) const {
    if (batch.fragments[i].has_labels) return {};  // a conversation has them already
    const bool is_first = i != 0 || !after_tokens_;
    if (is_first && !settings_.bos_eos_on_empty && own_begin(i) == own_ends_[i]) return {};
    return {is_first && settings_.bos_eos.bos, batch.fragments[i].ends_document && settings_.bos_eos.eos};
  }

  // From the back, so that each value moves once, until the rest are in their places.
  template <class T, class MakeValue>
  void insert_among(Buffer<T>& values, MakeValue make) const {
    values.resize(batch.fragments.end()[-1].ids_end);
    for (std::size_t i = batch.fragments.size(); i-- != 0 && batch.fragments[i].ids_end != own_ends_[i];) {
      const Fragment& fragment = batch.fragments[i];
      const auto [bos, eos] = bos_eos_of(i);
      std::memmove(values.data() + fragment.ids_begin + (bos ? 1 : 0), values.data() + own_begin(i),
                   (own_ends_[i] - own_begin(i)) * sizeof(T));
      if (bos) values[fragment.ids_begin] = make(*settings_.bos_eos.bos, 0);
      if (eos) values[fragment.ids_end - 1] = make(*settings_.bos_eos.eos, fragment.text.size());
    }
  }

  Buffer<std::size_t> own_ends_;  // of each fragment's ids, before BOS and EOS tokens are put in
  TokenizeSettings settings_;
  bool after_tokens_ = false;
};

// Text that became the unknown token is lost, so its share is worth a warning. Any thread may count.
class UnknownTokens {
 public:
  explicit UnknownTokens(std::optional<TokenId> id) : id_(id) {}

  void count(std::span<const TokenId> ids) {
    if (!id_) return;
    all_ += ids.size();
    unknown_ += std::ranges::count(ids, *id_);
  }

  void report(const Vocabulary& vocabulary, Log& log) const {
    if (!id_ || unknown_ == 0) return;
    log.warn("{} of {} tokens ({:.3g}%) are {}, which stands for text that the tokenizer does not know",
             unknown_.load(), all_.load(), 100.0 * static_cast<double>(unknown_) / static_cast<double>(all_),
             vocabulary.bytes(*id_));
  }

 private:
  std::optional<TokenId> id_;
  std::atomic<std::uint64_t> all_{0}, unknown_{0};
};

}  // namespace

void tokenize_corpus(const Corpus& corpus, const Tokenizer& tokenizer, const TokenizeSettings& settings,
                     const Context& context, const BatchConsumer& consumer) {
  using Next = Pipeline::Next;
  DocumentRequest request{.last_cut = std::bind_front(&Tokenizer::last_cut, &tokenizer)};
  std::optional<Conversations> conversations;
  if (settings.named != nullptr)
    request.conversations =
        &conversations.emplace(corpus.options().chat, *settings.named, tokenizer, settings.with_special)
             .format();
  DocumentSource source(corpus, request, context);
  std::vector<BatchEncoder> slots(pipeline_slots(context.pool));
  std::vector<Encoders> encoders(context.pool.size());
  FragmentCounter counter;
  UnknownTokens unknown(settings.warns_of_unknown ? tokenizer.vocabulary().unknown : std::nullopt);

  source.pipeline().add_parallel([&](std::size_t slot, std::size_t worker) {
    Encoders& own = encoders[worker];
    if (!own.text) {
      own.text = tokenizer.make_encoder();
      if (conversations) own.conversations.emplace(*conversations, *own.text);
    }
    slots[slot].encode(source.batch(slot), own, corpus, settings);
    unknown.count(slots[slot].batch.ids);
    slots[slot].plan_bos_eos(source.batch(slot).continues);
    return Next::go_on;
  });
  source.pipeline().add_ordered([&](std::size_t slot, std::size_t) {
    // Stage one drops whitespace, so a document may have begun without a token.
    if (source.batch(slot).continues && counter.tokens() == 0 && !settings.bos_eos_on_empty)
      slots[slot].plan_bos_eos(false);
    counter.number(slots[slot].batch);
    return Next::go_on;
  });
  source.pipeline().add_parallel([&](std::size_t slot, std::size_t) {
    slots[slot].insert_bos_eos();
    if (consumer.render) consumer.render(slots[slot].batch, slot);
    return Next::go_on;
  });
  source.run([&](std::size_t slot) {
    TokenBatch& batch = slots[slot].batch;
    batch.lines.resize(settings.lines ? batch.fragments.size() : 0);
    for (std::size_t i = 0; i < batch.lines.size(); ++i)
      batch.lines[i] = source.line_of(source.batch(slot).places[i]);
    return consumer.deliver(batch, slot);
  });
  const Pipeline::Times times = source.pipeline().times();
  context.log.debug("{:.4f} s of work, {:.4f} s of it in serial stages, {:.4f} s in the longest of those",
                    times.all, times.serial, times.longest_serial);
  unknown.report(tokenizer.vocabulary(), context.log);
  if (conversations) conversations->finish(corpus.options(), context.log);
}

}  // namespace tessera

#include "in_memory/shared_tokenizer.h"

#include <algorithm>

namespace tessera {
namespace {

// Less text than this is done before another thread would have started.
constexpr std::size_t kBytesForThread = 128 << 10;

}  // namespace

class SharedTokenizer::Loan final : public Encoder {
 public:
  explicit Loan(const SharedTokenizer& lender) : lender_(lender) {
    for (std::atomic<Encoder*>& place : lender.idle_) {
      if (place.load(std::memory_order_relaxed) != nullptr) encoder_.reset(place.exchange(nullptr));
      if (encoder_) return;
    }
    encoder_ = lender.inner_->make_encoder();
  }

  ~Loan() override {
    if (unfinished_calls_ != 0) return;  // One that threw halfway is not to be trusted.
    Encoder* const encoder = encoder_.release();
    for (std::atomic<Encoder*>& place : lender_.idle_) {
      if (Encoder* none = nullptr; place.compare_exchange_strong(none, encoder)) return;
    }
    delete encoder;
  }

  void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                   std::size_t* ends, TextStart first) override {
    ++unfinished_calls_;
    encoder_->encode_each(texts, ids, spans, ends, first);
    --unfinished_calls_;
  }

 private:
  const SharedTokenizer& lender_;
  std::unique_ptr<Encoder> encoder_;
  std::size_t unfinished_calls_ = 0;
};

SharedTokenizer::SharedTokenizer(const TokenizerOptions& options, const BosEosOptions& bos_eos, Log& log)
    : options_(options),
      inner_(load_tokenizer(options, log)),
      bos_eos_(choose_bos_eos(bos_eos, inner_->vocabulary())),
      log_(log) {}

SharedTokenizer::~SharedTokenizer() {
  for (std::atomic<Encoder*>& place : idle_) delete place.load();
  delete with_special_.load();
}

// Conversations need it, and loading takes longer than a small batch does.
const SharedTokenizer& SharedTokenizer::with_special() const {
  if (options_.allow_special) return *this;
  if (with_special_ == nullptr) {
    TokenizerOptions options = options_;
    options.allow_special = true;
    auto* const loaded = new SharedTokenizer(options, {}, Log::silent());
    if (SharedTokenizer* none = nullptr; !with_special_.compare_exchange_strong(none, loaded)) delete loaded;
  }
  return *with_special_;
}

std::unique_ptr<Encoder> SharedTokenizer::make_encoder() const { return std::make_unique<Loan>(*this); }

bool SharedTokenizer::is_first_with_unknown(std::span<const TokenId> ids) const {
  const std::optional<TokenId> unknown = vocabulary().unknown;
  return unknown && !has_warned_of_unknown_ && std::ranges::find(ids, *unknown) != ids.end();
}

// A short text skips the pipeline, which takes longer to set up than the text takes to encode. The pipeline
// also gives the one warning of unknown tokens.
Buffer<TokenId> SharedTokenizer::encode(std::string_view text, Progress& progress) const {
  if (text.size() <= kBytesForThread) {
    Buffer<TokenId> ids;
    if (bos_eos_.bos) ids.push_back(*bos_eos_.bos);
    const std::size_t first = ids.size();
    Loan(*this).encode(Buffer<char>(text), ids, nullptr);
    const bool must_warn = is_first_with_unknown(std::span(ids).subspan(first));
    if (bos_eos_.eos) ids.push_back(*bos_eos_.eos);
    if (!must_warn) return ids;
  }
  return encode_batch({&text, 1}, 1, progress).ids;
}

FlatIds SharedTokenizer::encode_batch(std::span<const std::string_view> texts, std::size_t threads,
                                      Progress& progress) const {
  return encode_all({.texts = texts}, {}, threads, progress);
}

FlatIds SharedTokenizer::encode_chats(std::span<const std::string_view> records, const chat::Options& chat,
                                      std::size_t threads, Progress& progress) const {
  return encode_all({.texts = records, .jsonl = true, .chat = chat},
                    {.named = &options_, .with_special = &with_special()}, threads, progress);
}

FlatIds SharedTokenizer::encode_all(const InputOptions& input, TokenizeSettings settings, std::size_t threads,
                                    Progress& progress) const {
  const Corpus corpus(input);
  const std::size_t documents = input.texts.value_or(std::span<const std::string_view>()).size();
  const std::uint64_t bytes = corpus.stored_bytes();
  const std::size_t useful = bytes / kBytesForThread;
  ThreadPool pool(useful <= 1 ? 1 : std::min(useful, threads != 0 ? threads : available_cores()));

  FlatIds flat;
  flat.offsets.room(documents + 1);
  flat.offsets.push_back(0);
  // Growing would copy all the ids, while room that is never written takes no memory. This is enough even for
  // GPT-2 on Chinese.
  flat.ids.room(bytes / 4 * 3 + 2 * documents);
  const auto gather = [&](const TokenBatch& batch, std::size_t /*slot*/) {
    for (const Fragment& fragment : batch.fragments) {
      if (fragment.ends_document) flat.offsets.push_back(flat.ids.size() + fragment.ids_end);
    }
    flat.ids.append(batch.ids);
    flat.trained.append(batch.trained);
    return true;
  };
  settings.bos_eos = bos_eos_;
  settings.warns_of_unknown = !has_warned_of_unknown_;
  tokenize_corpus(corpus, *this, settings, {pool, progress, log_}, {.deliver = gather});
  if (is_first_with_unknown(flat.ids)) has_warned_of_unknown_ = true;
  return flat;
}

void SharedTokenizer::locate(std::string_view text, Progress& progress,
                             const std::function<void(const TokenBatch&)>& take) const {
  ThreadPool this_thread(1);
  const auto deliver = [&](const TokenBatch& batch, std::size_t /*slot*/) {
    take(batch);
    return true;
  };
  tokenize_corpus(Corpus({.texts = std::span(&text, 1)}), *this, {.bos_eos = bos_eos_, .spans = true},
                  {this_thread, progress, log_}, {.deliver = deliver});
}

}  // namespace tessera

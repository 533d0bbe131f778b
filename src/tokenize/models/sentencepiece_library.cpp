// The sentencepiece library, for the .model files whose ids our own models cannot be proved to give.
#include <sentencepiece_processor.h>

#include "base/error.h"
#include "tokenize/models/models.h"
#include "tokenize/spelling.h"

namespace tessera {
namespace {

using sentencepiece::SentencePieceProcessor;

// The library's memory is many times a document's size.
constexpr std::size_t kMaxDocumentBytes = std::size_t{128} << 20;

void check(const sentencepiece::util::Status& status) {
  if (!status.ok()) fail("sentencepiece: {}; check the model", status.error_message());
}

class SentencePieceEncoder final : public Encoder {
 public:
  explicit SentencePieceEncoder(const SentencePieceProcessor& processor) : processor_(processor) {}

  void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                   std::size_t* ends, TextStart) override {
    for (const PaddedText text : texts) {
      append(text, ids, spans);
      *ends++ = ids.size();
    }
  }

 private:
  void append(PaddedText text, Buffer<TokenId>& ids, Buffer<TextSpan>* spans) {
    if (text.size() > kMaxDocumentBytes) {
      fail("a document is over SentencePiece's limit of {} MiB; divide it with {} or {}",
           kMaxDocumentBytes >> 20, setting("lines"), setting("separator"));
    }
    sentencepiece::ImmutableSentencePieceText encoded;
    check(processor_.Encode({text.data(), text.size()}, encoded.mutable_proto()));
    const int count = static_cast<int>(encoded.pieces_size());
    for (int i = 0; i < count; ++i) ids.push_back(encoded.pieces(i).id());
    for (int i = 0; spans != nullptr && i < count; ++i)
      spans->push_back({encoded.pieces(i).begin(), encoded.pieces(i).end()});
    if (spans != nullptr)
      spread_byte_pieces({ids.end() - count, ids.end()}, {spans->end() - count, spans->end()});
  }

  // Of the byte pieces of one character, the library gives the last the whole span and the others none.
  void spread_byte_pieces(std::span<const TokenId> ids, std::span<TextSpan> spans) const {
    for (std::size_t i = 0; i + 1 < ids.size(); ++i) {
      const bool is_empty_byte =
          processor_.IsByte(static_cast<int>(ids[i])) && spans[i].start == spans[i].end;
      if (!is_empty_byte) continue;
      std::size_t last = i + 1;
      while (last + 1 < ids.size() && last < i + 3 && spans[last].start == spans[last].end) ++last;
      const TextSpan whole = spans[last];
      if (whole.end - whole.start == last - i + 1) {
        for (std::uint32_t k = 0; k <= last - i; ++k) spans[i + k] = {whole.start + k, whole.start + k + 1};
      }
      i = last;
    }
  }

  const SentencePieceProcessor& processor_;
};

class SentencePiece final : public Tokenizer {
 public:
  SentencePiece(Vocabulary vocabulary, std::shared_ptr<const SentencePieceProcessor> processor)
      : vocabulary_(std::move(vocabulary)), processor_(std::move(processor)) {
    std::vector<std::string> probe;
    check(processor_->Encode("a", &probe));
    vocabulary_.adds_leading_space = !probe.empty() && spaces_restored(probe.front()).starts_with(' ');
  }

  const Vocabulary& vocabulary() const override { return vocabulary_; }
  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<SentencePieceEncoder>(*processor_);
  }

  std::size_t last_cut(std::string_view) const override { return 0; }

 private:
  Vocabulary vocabulary_;
  std::shared_ptr<const SentencePieceProcessor> processor_;
};

}  // namespace

std::unique_ptr<Tokenizer> make_library_tokenizer(Vocabulary vocabulary, const ModelSpec& spec) {
  return std::make_unique<SentencePiece>(std::move(vocabulary), spec.library);
}

}  // namespace tessera

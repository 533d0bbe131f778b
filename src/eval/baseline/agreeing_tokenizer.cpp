#include "eval/baseline/agreeing_tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace tessera::eval {
namespace {

class AgreeingEncoder final : public Encoder {
 public:
  AgreeingEncoder(const Tokenizer& model, const Tokenizer& baseline, std::string_view name)
      : model_(model.make_encoder()), baseline_(baseline.make_encoder()), name_(name) {}

  void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                   std::size_t* ends, TextStart first) override {
    const std::size_t start = ids.size();
    theirs_.clear();
    baseline_->encode_each(texts, theirs_, nullptr, ends, first);
    model_->encode_each(texts, ids, spans, ends, first);
    if (std::equal(ids.begin() + start, ids.end(), theirs_.begin(), theirs_.end())) return;
    fail(
        "{}: the baseline's tokenizer gives this text other ids than the model's; name one for both with {}, "
        "or compare the bits_per_byte of two runs",
        name_, setting("tokenizer"));
  }

 private:
  std::unique_ptr<Encoder> model_;
  std::unique_ptr<Encoder> baseline_;
  std::string_view name_;
  Buffer<TokenId> theirs_;
};

class AgreeingTokenizer final : public Tokenizer {
 public:
  AgreeingTokenizer(std::unique_ptr<Tokenizer> model, std::unique_ptr<Tokenizer> baseline, std::string name)
      : model_(std::move(model)), baseline_(std::move(baseline)), name_(std::move(name)) {}

  const Vocabulary& vocabulary() const override { return model_->vocabulary(); }
  std::size_t last_cut(std::string_view window) const override { return model_->last_cut(window); }
  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<AgreeingEncoder>(*model_, *baseline_, name_);
  }

 private:
  std::unique_ptr<Tokenizer> model_;
  std::unique_ptr<Tokenizer> baseline_;
  std::string name_;
};

}  // namespace

std::unique_ptr<Tokenizer> make_agreeing_tokenizer(std::unique_ptr<Tokenizer> model,
                                                   std::unique_ptr<Tokenizer> baseline, std::string name) {
  return std::make_unique<AgreeingTokenizer>(std::move(model), std::move(baseline), std::move(name));
}

}  // namespace tessera::eval

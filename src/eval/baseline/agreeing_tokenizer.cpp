#include "eval/baseline/agreeing_tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace tessera::eval {
namespace {

class AgreeingEncoder final : public Encoder {
 public:
  AgreeingEncoder(const Tokenizer& own, const Tokenizer& other, std::string_view complaint)
      : own_(own.make_encoder()), other_(other.make_encoder()), complaint_(complaint) {}

  void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                   std::size_t* ends, TextStart first) override {
    const std::size_t start = ids.size();
    theirs_.clear();
    other_->encode_each(texts, theirs_, nullptr, ends, first);
    own_->encode_each(texts, ids, spans, ends, first);
    if (!std::equal(ids.begin() + start, ids.end(), theirs_.begin(), theirs_.end())) fail("{}", complaint_);
  }

 private:
  std::unique_ptr<Encoder> own_;
  std::unique_ptr<Encoder> other_;
  std::string_view complaint_;
  Buffer<TokenId> theirs_;
};

class AgreeingTokenizer final : public Tokenizer {
 public:
  AgreeingTokenizer(std::unique_ptr<Tokenizer> own, const Tokenizer& other, std::string complaint)
      : own_(std::move(own)), other_(other), complaint_(std::move(complaint)) {}

  const Vocabulary& vocabulary() const override { return own_->vocabulary(); }
  std::size_t last_cut(std::string_view window) const override { return own_->last_cut(window); }
  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<AgreeingEncoder>(*own_, other_, complaint_);
  }

 private:
  std::unique_ptr<Tokenizer> own_;
  const Tokenizer& other_;
  std::string complaint_;
};

}  // namespace

std::unique_ptr<Tokenizer> make_agreeing_tokenizer(std::unique_ptr<Tokenizer> own, const Tokenizer& other,
                                                   std::string complaint) {
  return std::make_unique<AgreeingTokenizer>(std::move(own), other, std::move(complaint));
}

}  // namespace tessera::eval

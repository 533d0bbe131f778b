// The stage that runs a Normalizer, and carries spans and cuts back through its changes.
#include "tokenize/stages/stage.h"
#include "tokenize/stages/stages.h"

namespace tessera {
namespace {

class NormalizingEncoder final : public Encoder {
 public:
  NormalizingEncoder(const Normalizer& normalizer, Coverage coverage, std::unique_ptr<Encoder> inner)
      : normalizer_(normalizer), coverage_(coverage), inner_(std::move(inner)) {}

  void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                   std::size_t* ends, TextStart first) override {
    changed_.clear();
    rewrites_.clear();
    for (std::size_t i = 0; i < texts.size(); ++i) {
      Rewrite& rewrite = rewrites_.emplace_back(texts[i], changed_, spans != nullptr);
      if (!texts[i].empty()) normalizer_.apply(texts[i], i == 0 ? first : TextStart::document, rewrite);
      rewrite.finish();
    }
    normal_.clear();
    for (const Rewrite& rewrite : rewrites_) normal_.push_back(rewrite.text());

    std::size_t next = ids.size();
    inner_->encode_each(normal_, ids, spans, ends, first);
    for (std::size_t i = 0; spans != nullptr && i < texts.size(); ++i) {
      for (; next < ends[i]; ++next) {
        TextSpan& span = *(spans->end() - (ids.size() - next));
        span = rewrites_[i].to_original(span, coverage_);
      }
    }
  }

 private:
  const Normalizer& normalizer_;
  Coverage coverage_;
  std::unique_ptr<Encoder> inner_;
  Buffer<char> changed_;
  std::vector<Rewrite> rewrites_;
  Buffer<PaddedText> normal_;
};

class Normalizing final : public Wrapper {
 public:
  Normalizing(std::unique_ptr<Tokenizer> inner, std::unique_ptr<Normalizer> normalizer, Coverage coverage)
      : Wrapper(std::move(inner)), normalizer_(std::move(normalizer)), coverage_(coverage) {}

  std::unique_ptr<Encoder> make_encoder() const override {
    return std::make_unique<NormalizingEncoder>(*normalizer_, coverage_, Wrapper::make_encoder());
  }

  // The inner tokenizer must be shown normal text. A cut is usually near, so a short tail is tried first.
  // The rest is worth normalizing only in a long window, since short ones come often and overlap.
  std::size_t last_cut(std::string_view window) const override {
    constexpr std::size_t kShortTail = 256, kLongWindow = 16 << 10;
    const std::size_t cut = last_cut_after(window, window.size() - std::min(window.size(), kShortTail));
    return cut != 0 || window.size() < kLongWindow ? cut : last_cut_after(window, 0);
  }

 private:
  // Only text between two boundaries is sure to become what it would in the whole document.
  std::size_t last_cut_after(std::string_view window, std::size_t start) const {
    std::size_t end = window.size();
    while (start < end && !is_boundary(window, start)) ++start;
    while (start < end && !is_boundary(window, end)) --end;
    if (start == end) return 0;

    const Buffer<char> text(window.substr(start, end - start));
    Buffer<char> changed;
    Rewrite rewrite(text, changed, true);
    normalizer_->apply(text, TextStart::cut, rewrite);
    rewrite.finish();
    const std::size_t cut = last_inner_cut_where(rewrite.text(), [&](std::size_t inner_cut) {
      const std::optional<std::uint32_t> at = rewrite.exact_position(inner_cut);
      return at && is_boundary(window, start + *at);
    });
    return cut == 0 ? 0 : start + rewrite.exact_position(cut).value_or(0);
  }

  bool is_boundary(std::string_view window, std::size_t at) const {
    if (at == 0 || at == window.size()) return false;
    const utf8::Char before = utf8::decode_before(window, at), after = utf8::decode(window, at);
    return before.valid() && after.valid() &&
           normalizer_->is_boundary({before.code, after.code, &window[at - 1]});
  }

  std::unique_ptr<Normalizer> normalizer_;
  Coverage coverage_;
};

}  // namespace

std::string normalized(std::string_view text, const Normalizer& normalizer) {
  const Buffer<char> padded(text);
  Buffer<char> changed;
  Rewrite rewrite(padded, changed, false);
  if (!text.empty()) normalizer.apply(padded, TextStart::document, rewrite);
  rewrite.finish();
  return std::string(rewrite.text());
}

std::unique_ptr<Tokenizer> with_normalizer(std::unique_ptr<Tokenizer> inner,
                                           std::unique_ptr<Normalizer> normalizer, Coverage coverage) {
  return std::make_unique<Normalizing>(std::move(inner), std::move(normalizer), coverage);
}

}  // namespace tessera

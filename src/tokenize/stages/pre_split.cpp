// The splits of a Hugging Face pre-tokenizer that come before its last step.
#include "tokenize/stages/stage.h"
#include "tokenize/stages/stages.h"

namespace tessera {
namespace {

class PreSplit final : public Stage {
 public:
  PreSplit(std::unique_ptr<Tokenizer> inner, std::unique_ptr<Splitter> splitter)
      : Stage(std::move(inner)), splitter_(std::move(splitter)) {}

  std::size_t last_cut(std::string_view window) const override {
    const std::size_t inner_cut = splitter_->keeps_inner_cuts() ? Stage::last_cut(window) : 0;
    return inner_cut != 0 ? inner_cut : splitter_->last_cut(window);
  }

 private:
  void encode(PaddedText text, const Call& call) const override {
    // A cut may be one of this splitter's, and then a piece starts there.
    Call pieces = call;
    if (call.text_start == TextStart::cut) pieces.text_start = TextStart::piece;
    for_each_piece(*splitter_, text,
                   [&](std::uint32_t start, std::uint32_t end) { pieces.pass(text, start, end); });
  }

  std::unique_ptr<Splitter> splitter_;
};

}  // namespace

std::unique_ptr<Tokenizer> with_splitter(std::unique_ptr<Tokenizer> inner,
                                         std::unique_ptr<Splitter> splitter) {
  return std::make_unique<PreSplit>(std::move(inner), std::move(splitter));
}

}  // namespace tessera

// The parts of a Hugging Face pre-tokenizer that come before its last split.
#include "tokenize/stages/rewrite.h"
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
    for_each_piece(*splitter_, text,
                   [&](std::uint32_t start, std::uint32_t end) { call.pass(text, start, end); });
  }

  std::unique_ptr<Splitter> splitter_;
};

class PrefixSpace final : public Stage {
 public:
  using Stage::Stage;

  // Anywhere else, the right side would get a space of its own.
  std::size_t last_cut(std::string_view window) const override {
    return last_inner_cut_where(window, [&](std::size_t cut) { return window[cut] == ' '; });
  }

 private:
  void encode(PaddedText text, const Call& call) const override {
    Rewrite rewrite(text, call.scratch);
    if (!text.empty() && !text.starts_with(' ')) rewrite.replace(0, 0, " ");
    call.pass_changed(rewrite.finish(), [&](TextSpan span) { return rewrite.to_original(span); });
  }
};

}  // namespace

std::unique_ptr<Tokenizer> with_splitter(std::unique_ptr<Tokenizer> inner,
                                         std::unique_ptr<Splitter> splitter) {
  return std::make_unique<PreSplit>(std::move(inner), std::move(splitter));
}

std::unique_ptr<Tokenizer> with_prefix_space(std::unique_ptr<Tokenizer> inner) {
  return std::make_unique<PrefixSpace>(std::move(inner));
}

}  // namespace tessera

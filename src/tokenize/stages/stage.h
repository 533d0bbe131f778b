// A tokenizer is a core (BPE or SentencePiece) inside stages, each of which prepares text for the one within.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "tokenize/tokenizer.h"

namespace tessera {

// Passes everything on; a stage overrides what it changes.
class Stage : public Tokenizer {
 public:
  explicit Stage(std::unique_ptr<Tokenizer> inner) : inner_(std::move(inner)) {}

  const Vocabulary& vocabulary() const override { return inner_->vocabulary(); }
  std::size_t last_cut(std::string_view window) const override { return inner_->last_cut(window); }
  std::unique_ptr<Encoder> make_encoder() const final { return std::make_unique<StageEncoder>(*this); }

 protected:
  // One call of Encoder::encode(), and the ways to answer it.
  struct Call {
    Encoder& inner;
    Buffer<char>& scratch;
    Buffer<TokenId>& ids;
    Buffer<TextSpan>* spans;

    void emit(TokenId id, std::size_t start, std::size_t end) const {
      ids.push_back(id);
      if (spans != nullptr)
        spans->push_back({static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(end)});
    }

    // Hands `text` to the inner tokenizer. `to_original` turns each of its spans into one of this call's
    // text.
    template <class ToOriginal>
    void pass_changed(PaddedText text, ToOriginal to_original) const {
      const std::size_t first = spans != nullptr ? spans->size() : 0;
      inner.encode(text, ids, spans);
      for (std::size_t i = first; spans != nullptr && i < spans->size(); ++i)
        (*spans)[i] = to_original((*spans)[i]);
    }

    void pass(PaddedText text, std::uint32_t start, std::uint32_t end) const {
      if (start >= end) return;
      pass_changed(text.substr(start, end - start), [&](TextSpan span) { return span.moved_by(start); });
    }
  };

  // The last of the inner tokenizer's cuts that this stage can accept, or 0.
  template <class Accept>
  std::size_t last_inner_cut_where(std::string_view window, Accept accept) const {
    std::size_t cut = inner_->last_cut(window);
    while (cut != 0 && !accept(cut)) cut = inner_->last_cut(window.substr(0, cut));
    return cut;
  }

  virtual void encode(PaddedText text, const Call& call) const = 0;

  // True only if encode() would hand `text` on whole and do nothing else.
  virtual bool leaves_alone(PaddedText /*text*/) const { return false; }

 private:
  class StageEncoder final : public Encoder {
   public:
    explicit StageEncoder(const Stage& stage) : stage_(stage), inner_(stage.inner_->make_encoder()) {}
    void encode(PaddedText text, Buffer<TokenId>& ids, Buffer<TextSpan>* spans) override {
      stage_.encode(text, {*inner_, scratch_, ids, spans});
    }

    void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                     std::size_t* ends) override {
      for (std::size_t first = 0, end = 0; first < texts.size(); first = ++end) {
        while (end < texts.size() && stage_.leaves_alone(texts[end])) ++end;
        if (end != first) inner_->encode_each(texts.subspan(first, end - first), ids, spans, ends + first);
        if (end != texts.size()) Encoder::encode_each(texts.subspan(end, 1), ids, spans, ends + end);
      }
    }

   private:
    const Stage& stage_;
    std::unique_ptr<Encoder> inner_;
    Buffer<char> scratch_;
  };

  std::unique_ptr<Tokenizer> inner_;
};

}  // namespace tessera

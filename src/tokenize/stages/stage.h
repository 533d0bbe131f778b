// A tokenizer is a core (a splitter, the cache and a model) inside stages, each of which prepares text for
// the one within.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "tokenize/tokenizer.h"

namespace tessera {

// Passes everything on; a subclass overrides what it changes.
class Wrapper : public Tokenizer {
 public:
  explicit Wrapper(std::unique_ptr<Tokenizer> inner) : inner_(std::move(inner)) {}

  const Vocabulary& vocabulary() const override { return inner_->vocabulary(); }
  std::size_t last_cut(std::string_view window) const override { return inner_->last_cut(window); }
  std::unique_ptr<Encoder> make_encoder() const override { return inner_->make_encoder(); }

 protected:
  // The last of the inner tokenizer's cuts that this stage can accept, or 0. It gives up on text that has
  // many cuts and none that will do, since each try may have to normalize some of it.
  template <class Accept>
  std::size_t last_inner_cut_where(std::string_view window, Accept accept) const {
    constexpr int kMaxTries = 256;
    for (int i = 0; i < kMaxTries; ++i) {
      const std::size_t cut = inner_->last_cut(window);
      if (cut == 0 || accept(cut)) return cut;
      window = window.substr(0, cut);
    }
    return 0;
  }

 private:
  std::unique_ptr<Tokenizer> inner_;
};

// A wrapper that takes one text at a time, and hands parts of it on.
class Stage : public Wrapper {
 public:
  using Wrapper::Wrapper;

  std::unique_ptr<Encoder> make_encoder() const final {
    return std::make_unique<StageEncoder>(*this, Wrapper::make_encoder());
  }

 protected:
  // One call of Encoder::encode(), and the ways to answer it.
  struct Call {
    Encoder& inner;
    Buffer<char>& scratch;
    Buffer<TokenId>& ids;
    Buffer<TextSpan>* spans;
    TextStart text_start;

    void emit(TokenId id, std::size_t start, std::size_t end) const {
      ids.push_back(id);
      if (spans != nullptr)
        spans->push_back({static_cast<std::uint32_t>(start), static_cast<std::uint32_t>(end)});
    }

    // Hands `text` to the inner tokenizer. `to_original` turns each of its spans into one of this call's
    // text.
    template <class ToOriginal>
    void pass_changed(PaddedText text, TextStart start, ToOriginal to_original) const {
      const std::size_t first = spans != nullptr ? spans->size() : 0;
      inner.encode(text, ids, spans, start);
      for (std::size_t i = first; spans != nullptr && i < spans->size(); ++i)
        (*spans)[i] = to_original((*spans)[i]);
    }

    void pass(PaddedText text, std::uint32_t start, std::uint32_t end) const {
      if (start >= end) return;
      pass_changed(text.substr(start, end - start), start == 0 ? text_start : TextStart::piece,
                   [&](TextSpan span) { return span.moved_by(start); });
    }
  };

  virtual void encode(PaddedText text, const Call& call) const = 0;

  // True only if encode() would hand `text` on whole and do nothing else.
  virtual bool leaves_alone(PaddedText /*text*/) const { return false; }

 private:
  class StageEncoder final : public Encoder {
   public:
    StageEncoder(const Stage& stage, std::unique_ptr<Encoder> inner)
        : stage_(stage), inner_(std::move(inner)) {}

    void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                     std::size_t* ends, TextStart start) override {
      const auto start_of = [&](std::size_t text) { return text == 0 ? start : TextStart::document; };
      for (std::size_t first = 0, end = 0; first < texts.size(); first = ++end) {
        while (end < texts.size() && stage_.leaves_alone(texts[end])) ++end;
        if (end != first)
          inner_->encode_each(texts.subspan(first, end - first), ids, spans, ends + first, start_of(first));
        if (end == texts.size()) break;
        stage_.encode(texts[end], {*inner_, scratch_, ids, spans, start_of(end)});
        ends[end] = ids.size();
      }
    }

   private:
    const Stage& stage_;
    std::unique_ptr<Encoder> inner_;
    Buffer<char> scratch_;
  };
};

}  // namespace tessera

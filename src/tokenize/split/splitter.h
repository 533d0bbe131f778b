// Cutting text into the pieces that BPE merges one by one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "base/buffer.h"
#include "base/cpu.h"
#include "base/utf8.h"
#include "tokenize/byte_pairs.h"
#include "tokenize/split/pattern.h"

namespace tessera {

// The most pieces in one batch.
constexpr std::size_t kBatchPieces = 320;

class PieceSink {
 public:
  // Piece i is the text from bounds[i] to bounds[i + 1], and is not empty.
  virtual void take(std::span<const std::uint32_t> bounds) = 0;

 protected:
  ~PieceSink() = default;
};

class Splitter {
 public:
  virtual ~Splitter() = default;

  // Hands over the pieces in order. Text between two batches is dropped.
  virtual void split(PaddedText text, PieceSink& sink) const = 0;

  // As Tokenizer::last_cut().
  virtual std::size_t last_cut(std::string_view /*window*/) const { return 0; }

  // Lets pieces be divided further, between any two bytes but these. `seams` must outlive the splitter.
  virtual void may_divide_except_at(const BytePairs& /*seams*/) {}

  // Whether the cuts of a pattern that splits these pieces further are cuts of the whole text too.
  virtual bool keeps_inner_cuts() const { return false; }
};

std::unique_ptr<Splitter> pattern_splitter(Pattern pattern, CpuLevel level = cpu_level());

// The whole text as one piece.
std::unique_ptr<Splitter> whole_text_splitter();

// The words between whitespace.
std::unique_ptr<Splitter> whitespace_splitter();

// Sets numbers apart from other text, whole or digit by digit.
std::unique_ptr<Splitter> digit_splitter(bool individual_digits);

// Calls visit(start, end) for each piece.
template <class Visit>
void for_each_piece(const Splitter& splitter, PaddedText text, Visit visit) {
  struct Visitor final : PieceSink {
    explicit Visitor(Visit& function) : each(function) {}
    void take(std::span<const std::uint32_t> bounds) override {
      for (std::size_t i = 1; i < bounds.size(); ++i) each(bounds[i - 1], bounds[i]);
    }
    Visit& each;
  } visitor(visit);
  splitter.split(text, visitor);
}

// The last position between two characters for which is_cut(before, after) holds, or 0.
template <class IsCut>
std::size_t last_cut_where(std::string_view window, IsCut is_cut) {
  // Within three bytes of an edge, an invalid byte may be part of a character that the edge has cut.
  const auto is_whole = [&](utf8::Char found, std::size_t at) {
    return found.valid() || (at >= 3 && at + 3 < window.size());
  };
  if (window.empty()) return 0;
  utf8::Char after = utf8::decode_before(window, window.size());
  for (std::size_t at = window.size() - after.size; at > 0; at -= after.size) {
    const utf8::Char before = utf8::decode_before(window, at);
    if (is_whole(before, at - 1) && is_whole(after, at) && is_cut(before.code, after.code)) return at;
    after = before;
  }
  return 0;
}

}  // namespace tessera

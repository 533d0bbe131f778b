// The one interface to every tokenizer: a shared Tokenizer, and an Encoder for each thread.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "tokenize/vocabulary.h"

namespace tessera {

// The most text that one call may be given. Longer documents must have cuts.
constexpr std::size_t kMaxUncutBytes = std::size_t{256} << 20;

// The bytes [start, end) of the text that a token came from.
struct TextSpan {
  std::uint32_t start;
  std::uint32_t end;
  TextSpan moved_by(std::uint32_t offset) const { return {start + offset, end + offset}; }
  bool operator==(const TextSpan&) const = default;
};

// What comes before a text. It decides whether a tokenizer such as Llama's puts a space in front.
enum class TextStart : std::uint8_t {
  document,
  piece,  // an added token, or an earlier piece
  cut,    // the rest of its document, up to a place that last_cut() gave
};

// One thread's caches and scratch space. It must not outlive its Tokenizer.
class Encoder {
 public:
  virtual ~Encoder() = default;

  // Appends the ids of each text, which may be any bytes, and one span for each id if `spans` is given. Those
  // of text i end at ids[ends[i]]. Each text but the first starts a document. Short texts are much quicker
  // together.
  virtual void encode_each(std::span<const PaddedText> texts, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
                           std::size_t* ends, TextStart first) = 0;

  void encode(PaddedText text, Buffer<TokenId>& ids, Buffer<TextSpan>* spans,
              TextStart start = TextStart::document) {
    std::size_t end = 0;
    encode_each({&text, 1}, ids, spans, &end, start);
  }

  // For callers that are not in a hurry.
  std::vector<TokenId> ids_of(std::string_view text, TextStart start = TextStart::document) {
    Buffer<TokenId> ids;
    encode(Buffer<char>(text), ids, nullptr, start);
    return {ids.begin(), ids.end()};
  }
};

class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  virtual const Vocabulary& vocabulary() const = 0;
  virtual std::unique_ptr<Encoder> make_encoder() const = 0;

  // The last position in `window` where a document that contains it can be cut, so that
  // encode(left) + encode(right, TextStart::cut) = encode(whole), whatever comes before and after the window;
  // 0 if there is none. A cut is never inside a character. It usually lies within a few dozen bytes of the
  // window's end.
  virtual std::size_t last_cut(std::string_view window) const = 0;
};

}  // namespace tessera

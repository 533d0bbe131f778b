// What turns one piece of text into ids. The piece cache stands in front of it, so it sees only the misses.
#pragma once

#include "tokenize/split/splitter.h"
#include "tokenize/tokenizer.h"

namespace tessera {

// The ids of several pieces, end to end.
struct PieceIds {
  Buffer<TokenId> ids;
  Buffer<std::uint32_t> bounds;

  void clear() {
    ids.resize(0);
    bounds.clear();
    end_piece();
  }
  void end_piece() { bounds.push_back(ids.size()); }
  std::span<const TokenId> operator[](std::size_t i) const { return {&ids[bounds[i]], &ids[bounds[i + 1]]}; }
};

// One thread's scratch space. Pieces are padded.
class PieceEncoder {
 public:
  virtual ~PieceEncoder() = default;

  // The result holds until the next call.
  virtual const PieceIds& encode(std::span<const std::string_view> pieces) = 0;

  // Appends a span for each of `ids`, which are those of the pieces of `text` between `bounds`.
  virtual void locate(const char* text, std::span<const std::uint32_t> bounds, std::span<const TokenId> ids,
                      Buffer<TextSpan>& spans) = 0;
};

class PieceModel {
 public:
  virtual ~PieceModel() = default;
  virtual std::unique_ptr<PieceEncoder> make_encoder(CpuLevel level) const = 0;

  // If not null, a piece may be divided between any two bytes but these, and its ids stay the same.
  virtual const BytePairs* seams() const { return nullptr; }
};

// The core of a tokenizer: the splitter, the piece cache, and the model.
std::unique_ptr<Tokenizer> make_cached_tokenizer(Vocabulary vocabulary, std::unique_ptr<Splitter> splitter,
                                                 std::unique_ptr<PieceModel> model, CpuLevel level);

}  // namespace tessera

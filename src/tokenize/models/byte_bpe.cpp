// BPE over bytes, as in GPT-2 and tiktoken.
#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/error.h"
#include "tokenize/bpe/merger.h"
#include "tokenize/bpe/whole_characters.h"
#include "tokenize/models/models.h"

namespace tessera {
namespace {

class ByteBpe final : public PieceModel {
 public:
  ByteBpe(ModelSpec spec, Log& log) : tokens_(std::move(spec.tokens)), log_(log) {
    if (spec.merge_table) {
      table_ = std::move(*spec.merge_table);
    } else if (spec.kind == ModelSpec::Kind::ranked_bpe) {
      table_ = MergeTable(tokens_, tokens_.size());
      if (!table_.has_all_bytes()) fail("not all 256 bytes have a rank; check that the file is whole");
      merge_each_token(true);
    } else {
      table_ = MergeTable(tokens_, spec.merges);
      if (spec.ignore_merges) merge_each_token(false);
    }
    // An unknown token comes out only for bytes that the vocabulary lacks, and some bytes are in no UTF-8.
    for (int byte = 0; byte <= 0xF4 && spec.unknown; ++byte) {
      if (lacks(static_cast<char>(byte)) && byte != 0xC0 && byte != 0xC1)
        fail("the BPE setting unk_token is not supported; give a vocabulary that has every byte");
    }
    // A byte that is dropped lets its neighbours meet.
    seams_ = table_.seams();
    for (int byte = 0; byte < 256; ++byte) {
      if (!lacks(static_cast<char>(byte))) continue;
      seams_.add_with_any_first(static_cast<char>(byte));
      seams_.add_with_any_second(static_cast<char>(byte));
    }
  }

  std::unique_ptr<PieceEncoder> make_encoder(CpuLevel level) const override {
    return std::make_unique<Worker>(*this, level);
  }

  const BytePairs* seams() const override { return unmerged_.empty() ? &seams_ : nullptr; }

 private:
  class Worker final : public PieceEncoder {
   public:
    Worker(const ByteBpe& model, CpuLevel level) : model_(model), merger_(make_merger(model.table_, level)) {}

    const PieceIds& encode(std::span<const std::string_view> pieces) override {
      if (!model_.table_.has_all_bytes()) model_.warn_of_dropped_bytes(pieces);
      const PieceIds& merged = merge(pieces);
      const auto& unmerged = model_.unmerged_;
      if (unmerged.empty()) return merged;
      corrected_.clear();
      for (std::size_t i = 0; i < pieces.size(); ++i) {
        const auto whole = unmerged.find(pieces[i]);
        corrected_.ids.append(whole == unmerged.end() ? merged[i] : std::span(&whole->second, 1));
        corrected_.end_piece();
      }
      return corrected_;
    }

    // A token covers as many bytes as it has, not counting those that the vocabulary lacks.
    void locate(const char* text, std::span<const std::uint32_t> bounds, std::span<const TokenId> ids,
                Buffer<TextSpan>& spans) override {
      const auto lay_out = [&](bool passes_dropped_bytes) {
        TextSpan* out = spans.room(ids.size());
        std::uint32_t at = bounds.front();
        for (const TokenId id : ids) {
          const std::uint32_t start = at;
          std::size_t size = model_.tokens_.bytes(id).size();
          for (; passes_dropped_bytes && size != 0; ++at) size -= !model_.lacks(text[at]);
          *out++ = {start, at += size};
        }
        return at;
      };
      // The tokens cover the text, unless it has a byte that the vocabulary lacks.
      if (lay_out(false) != bounds.back()) lay_out(true);
      spans.set_end(spans.end() + ids.size());
    }

   private:
    // Bytes find their first merges in a plain table, so whole characters pay only where they are many.
    // Listing them takes milliseconds, which a short input should not wait for.
    const PieceIds& merge(std::span<const std::string_view> pieces) {
      constexpr std::size_t kShortInput = 1 << 14, kLongPiece = 1 << 10;
      std::size_t bytes = 0, wide_bytes = 0;
      for (const std::string_view piece : pieces) {
        if (piece.size() > kLongPiece) return merger_->merge(pieces);  // which divides it where it can
        bytes += piece.size();
        if (static_cast<unsigned char>(piece.back()) >= 0x80) wide_bytes += piece.size();
      }
      if (3 * wide_bytes < bytes || (wide_bytes_seen_ += wide_bytes) < kShortInput)
        return merger_->merge(pieces);
      const WholeCharacters& characters = model_.whole_characters();
      symbols_.clear();
      for (const std::string_view piece : pieces) {
        characters.append_symbols(piece, symbols_.ids);
        symbols_.end_piece();
      }
      return 5 * symbols_.ids.size() < 4 * bytes ? merger_->merge(symbols_) : merger_->merge(pieces);
    }

    const ByteBpe& model_;
    std::unique_ptr<Merger> merger_;
    PieceIds symbols_, corrected_;
    std::size_t wide_bytes_seen_ = 0;
  };

  const WholeCharacters& whole_characters() const {
    std::call_once(characters_listed_, [&] { characters_.emplace(tokens_, table_); });
    return *characters_;
  }

  // Merges the bytes of each token, shortest first, to find those that do not merge into it.
  //
  // This also derives the merges of a rank file. tiktoken merges any two neighbours whose bytes are a token.
  // But wherever a token forms, no merge has crossed its edges, so it forms as it does from its own bytes
  // alone: by one pair. That pair is what is left when those bytes are merged with all the shorter tokens.
  void merge_each_token(bool derives_merges) {
    std::vector<std::vector<TokenId>> by_size;
    for (TokenId id = 0; id < tokens_.size(); ++id) {
      const std::size_t size = tokens_.bytes(id).size();
      if (size >= by_size.size()) by_size.resize(size + 1);
      if (size > 1) by_size[size].push_back(id);
    }
    const std::unique_ptr<Merger> merger = make_merger(table_);
    constexpr std::size_t kAtOnce = 1024;
    std::vector<std::string_view> pieces;
    std::vector<Merge> derived;
    for (std::span<const TokenId> ids : by_size) {
      for (; !ids.empty(); ids = ids.subspan(pieces.size())) {
        pieces.clear();
        for (const TokenId id : ids.first(std::min(kAtOnce, ids.size()))) pieces.push_back(tokens_.bytes(id));
        const PieceIds& merged = merger->merge(pieces);
        for (std::size_t i = 0; i < pieces.size(); ++i) {
          if (derives_merges && merged[i].size() == 2) {
            derived.push_back({merged[i][0], merged[i][1], ids[i]});
          } else if (merged[i].size() != 1 || merged[i][0] != ids[i]) {
            unmerged_[pieces[i]] = ids[i];
          }
        }
        table_.add(tokens_, derived);
        derived.clear();
      }
    }
  }

  bool lacks(char byte) const { return table_.token_of(byte) == MergeTable::kNoToken; }

  void warn_of_dropped_bytes(std::span<const std::string_view> pieces) const {
    for (const std::string_view piece : pieces) {
      const auto* dropped = std::ranges::find_if(piece, [&](char byte) { return lacks(byte); });
      if (dropped == piece.end() || warned_.exchange(true)) continue;
      log_.warn(
          "the vocabulary has no token for byte 0x{:02x}; such bytes are dropped, as Hugging Face's "
          "tokenizers does",
          static_cast<unsigned char>(*dropped));
    }
  }

  Vocabulary tokens_;
  MergeTable table_;
  BytePairs seams_;
  mutable std::once_flag characters_listed_;
  mutable std::optional<WholeCharacters> characters_;
  // Tokens that their own bytes do not merge into, but that stand for a piece equal to them: tiktoken always
  // looks a piece up first, and Hugging Face's tokenizers does with `ignore_merges`.
  std::unordered_map<std::string_view, TokenId> unmerged_;
  Log& log_;
  mutable std::atomic<bool> warned_{false};
};

}  // namespace

std::unique_ptr<PieceModel> make_byte_bpe(ModelSpec spec, Log& log) {
  return std::make_unique<ByteBpe>(std::move(spec), log);
}

}  // namespace tessera

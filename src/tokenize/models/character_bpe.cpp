// BPE over characters, as in SentencePiece and Llama 2. A character that the vocabulary lacks falls back on
// its bytes, or else is unknown.
#include <atomic>
#include <unordered_map>

#include "base/error.h"
#include "tokenize/bpe/merger.h"
#include "tokenize/models/models.h"
#include "tokenize/token_index.h"

namespace tessera {
namespace {

class CharacterBpe final : public PieceModel {
 public:
  CharacterBpe(ModelSpec spec, Log& log)
      : fallback_(fallback_tokens(spec)),
        tokens_(std::move(spec.tokens)),
        unknown_(spec.unknown),
        fuse_unknown_(spec.fuse_unknown),
        basic_characters_(0x10000, kNoToken),
        log_(log) {
    if (spec.ignore_merges) fail("the BPE setting ignore_merges needs a byte-level BPE; check the file");
    for (const Merge& merge : spec.merges) {
      for (const TokenId id : {merge.left, merge.right}) {
        if (id == unknown_ || (spec.byte_fallback && fallback_byte(tokens_.bytes(id))))
          fail("a merge of the token {} is not supported; check the file", tokens_.bytes(id));
      }
    }
    table_ = spec.kind == ModelSpec::Kind::scored_bpe ? MergeTable(tokens_, every_merge(tokens_), spec.scores)
                                                      : MergeTable(tokens_, spec.merges);
    for (TokenId id = 0; id < tokens_.size(); ++id) {
      const std::string_view text = tokens_.bytes(id);
      if (text.empty()) continue;
      const utf8::Char first = utf8::decode(text, 0);
      if (first.valid() && first.size == text.size())
        (first.code < basic_characters_.size() ? basic_characters_[first.code]
                                               : other_characters_[first.code]) = id;
    }
    find_seams();
  }

  std::unique_ptr<PieceEncoder> make_encoder(CpuLevel level) const override {
    return std::make_unique<Worker>(*this, level);
  }
  const BytePairs* seams() const override { return &seams_; }

 private:
  static constexpr TokenId kNoToken = MergeTable::kNoToken;

  class Worker final : public PieceEncoder {
   public:
    Worker(const CharacterBpe& model, CpuLevel level)
        : model_(model), merger_(make_merger(model.table_, level)) {}

    const PieceIds& encode(std::span<const std::string_view> pieces) override {
      symbols_.clear();
      for (const std::string_view piece : pieces) {
        model_.for_each_symbol(piece, [&](TokenId id, TextSpan) { symbols_.ids.push_back(id); });
        symbols_.end_piece();
      }
      return merger_->merge(symbols_);
    }

    // A token is one symbol, or else as many as have its bytes.
    void locate(const char* text, std::span<const std::uint32_t> bounds, std::span<const TokenId> ids,
                Buffer<TextSpan>& spans) override {
      std::size_t bytes_left = 0;
      for (std::size_t i = 1; i < bounds.size(); ++i) {
        model_.for_each_symbol({text + bounds[i - 1], text + bounds[i]}, [&](TokenId symbol, TextSpan span) {
          if (bytes_left == 0) {
            spans.push_back(span.moved_by(bounds[i - 1]));
            bytes_left = model_.tokens_.bytes(ids.front()).size();
            ids = ids.subspan(1);
          }
          spans.end()[-1].end = bounds[i - 1] + span.end;
          bytes_left -= model_.tokens_.bytes(symbol).size();
        });
      }
    }

   private:
    const CharacterBpe& model_;
    std::unique_ptr<Merger> merger_;
    PieceIds symbols_;
  };

  TokenId token_of(char32_t code) const {
    if (code < basic_characters_.size()) return basic_characters_[code];
    const auto found = other_characters_.find(code);
    return found == other_characters_.end() ? kNoToken : found->second;
  }

  // Calls visit(id, span) for the tokens that a piece starts out as. As in the reference, an unknown token
  // waits for the next character that has a token of its own.
  template <class Visit>
  void for_each_symbol(std::string_view piece, Visit visit) const {
    const auto has_fallback = [&](unsigned char byte) { return fallback_[byte].has_value(); };
    TextSpan waiting{};
    const auto end_unknown = [&] {
      if (waiting.end != 0) visit(unknown_.value_or(0), std::exchange(waiting, {}));
    };
    for (std::uint32_t at = 0, end = 0; at < piece.size(); at = end) {
      const utf8::Char next = utf8::decode(piece, at);
      end = at + next.size;
      if (const TokenId id = token_of(next.code); id != kNoToken) [[likely]] {
        end_unknown();
        visit(id, {at, end});
      } else if (std::ranges::all_of(piece.substr(at, next.size), has_fallback)) {
        for (; at < end; ++at)
          visit(fallback_[static_cast<unsigned char>(piece[at])].value_or(0), {at, at + 1});
      } else if (unknown_) {
        if (!fuse_unknown_) end_unknown();
        waiting = {waiting.end != 0 ? waiting.start : at, end};
      } else if (!warned_.exchange(true)) {
        log_.warn(
            "the vocabulary has no token for \"{}\"; such characters are dropped, as Hugging Face's "
            "tokenizers does",
            piece.substr(at, next.size));
      }
    }
    end_unknown();
  }

  // Unknown characters fuse, and dropped ones let their neighbours meet. So unless every character has
  // tokens, a piece is divided only beside ASCII that has.
  void find_seams() {
    const auto is_token = [&](int byte) { return byte < 0x80 && token_of(byte) != kNoToken; };
    bool is_complete = true;
    for (int byte = 0; byte < 256; ++byte) is_complete &= fallback_[byte] || is_token(byte);
    seams_ = table_.seams();
    for (int first = 0; first < 256; ++first) {
      for (int second = 0; second < 256; ++second) {
        const bool is_safe = is_complete || is_token(first) + is_token(second) >= (unknown_ ? 1 : 2);
        if (!is_safe) seams_.add(static_cast<char>(first), static_cast<char>(second));
      }
    }
  }

  FallbackTokens fallback_;
  Vocabulary tokens_;
  std::optional<TokenId> unknown_;
  bool fuse_unknown_;
  std::vector<TokenId> basic_characters_;
  std::unordered_map<char32_t, TokenId> other_characters_;
  MergeTable table_;
  BytePairs seams_;
  Log& log_;
  mutable std::atomic<bool> warned_{false};
};

}  // namespace

std::vector<Merge> every_merge(const Vocabulary& tokens) {
  const TokenIndex index(tokens);
  const auto find_text = [&](std::string_view spelling) {
    const std::optional<TokenId> id = index.find(spelling);
    return id && tokens.kind(*id) == TokenKind::text ? id : std::nullopt;
  };
  std::vector<Merge> merges;
  for (TokenId id = 0; id < tokens.size(); ++id) {
    const std::string_view text = tokens.kind(id) == TokenKind::text ? tokens.bytes(id) : "";
    for (std::size_t at = 1; at < text.size(); ++at) {
      const std::optional<TokenId> left =
          utf8::is_continuation(text[at]) ? std::nullopt : find_text(text.substr(0, at));
      if (const std::optional<TokenId> right = left ? find_text(text.substr(at)) : std::nullopt)
        merges.push_back({*left, *right, id});
    }
  }
  return merges;
}

std::optional<char> fallback_byte(std::string_view spelling) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return std::nullopt;
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  const std::size_t high = kDigits.find(spelling[3]), low = kDigits.find(spelling[4]);
  return (high | low) < 16 ? std::optional(static_cast<char>(high << 4 | low)) : std::nullopt;
}

FallbackTokens fallback_tokens(const ModelSpec& spec) {
  FallbackTokens tokens;
  for (TokenId id = 0; spec.byte_fallback && id < spec.tokens.size(); ++id) {
    if (const std::optional<char> byte = fallback_byte(spec.tokens.bytes(id)))
      tokens[static_cast<unsigned char>(*byte)] = id;
  }
  return tokens;
}

std::unique_ptr<PieceModel> make_character_bpe(ModelSpec spec, Log& log) {
  return std::make_unique<CharacterBpe>(std::move(spec), log);
}

}  // namespace tessera

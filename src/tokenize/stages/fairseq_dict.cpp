// fairseq's second numbering, by frequency, of a BPE's ids.
#include <optional>

#include "base/error.h"
#include "base/parse_number.h"
#include "tokenize/formats/lines.h"
#include "tokenize/stages/stage.h"
#include "tokenize/stages/stages.h"

namespace tessera {
namespace {

constexpr std::string_view kFirstTokens[] = {"<s>", "<pad>", "</s>", "<unk>"};
constexpr TokenId kBegin = 0, kPad = 1, kEnd = 2, kUnknown = 3;

class FairseqDict final : public Stage {
 public:
  FairseqDict(std::unique_ptr<Tokenizer> inner, std::string_view dict, std::span<const Renumbering> special)
      : Stage(std::move(inner)), new_ids_(Stage::vocabulary().size(), kUnknown) {
    const Vocabulary& old = Stage::vocabulary();
    for (const std::string_view token : kFirstTokens)
      vocabulary_.set(vocabulary_.size(), token, TokenKind::special);
    vocabulary_.bos = vocabulary_.named_bos = kBegin;
    vocabulary_.pad = kPad;
    vocabulary_.eos = kEnd;
    vocabulary_.adds_leading_space = old.adds_leading_space;
    vocabulary_.unknown = kUnknown;
    vocabulary_.spacing = old.spacing;
    vocabulary_.spacing.first_texts.clear();

    std::size_t mapped = 0;
    for_each_line(dict, [&](std::string_view line, std::size_t number) {
      const std::string_view symbol = line.substr(0, line.find_first_of(" \t"));
      if (symbol == line) fail("line {}: not a symbol and a count; give fairseq's dict.txt", number);
      const TokenId new_id = vocabulary_.size();
      // Other symbols, such as madeupword0000, only pad the dictionary.
      const std::optional<TokenId> id = parse_number<TokenId>(symbol);
      if (!id) return vocabulary_.set(new_id, symbol, TokenKind::special);
      if (!old.contains(*id))
        fail("line {}: the tokenizer has no id {}; give the one that made this file", number, *id);
      if (new_ids_[*id] != kUnknown) fail("line {}: id {} is listed twice; remove one", number, *id);
      new_ids_[*id] = new_id;
      vocabulary_.set(new_id, old.bytes(*id), old.kind(*id));
      ++mapped;
    });
    if (2 * mapped <= vocabulary_.size() - std::size(kFirstTokens)) {
      fail("most lines do not start with a token id; give a dict.txt that was made from ids");
    }
    for (const auto [from, to] : special) {
      if (vocabulary_.contains(to) && vocabulary_.kind(to) != TokenKind::special && new_ids_[from] != to)
        fail_usage("id {} is in use; give {} a free one", to, setting("special"));
      new_ids_[from] = to;
      vocabulary_.set(to, old.bytes(from), TokenKind::special);
    }
  }

  const Vocabulary& vocabulary() const override { return vocabulary_; }

 private:
  void encode(PaddedText text, const Call& call) const override {
    const std::size_t first = call.ids.size();
    call.pass(text, 0, text.size());
    for (TokenId& id : std::span(call.ids).subspan(first)) id = new_ids_[id];
  }

  Vocabulary vocabulary_;
  std::vector<TokenId> new_ids_;
};

}  // namespace

std::unique_ptr<Tokenizer> with_fairseq_dict(std::unique_ptr<Tokenizer> inner, std::string_view dict,
                                             std::span<const Renumbering> special) {
  return std::make_unique<FairseqDict>(std::move(inner), dict, special);
}

}  // namespace tessera

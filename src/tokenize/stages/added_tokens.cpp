// Tokens that are found in the text before it is split: special tokens, and Hugging Face's added tokens.
#include <array>
#include <cstring>

#include "base/setting.h"
#include "tokenize/pair_finder.h"
#include "tokenize/stages/stage.h"
#include "tokenize/stages/stages.h"
#include "tokenize/unicode.h"

namespace tessera {
namespace {

bool is_whitespace(utf8::Char found) { return unicode::class_of(found.code) == unicode::Class::whitespace; }

BytePairs openings_of(std::span<const AddedToken> tokens) {
  BytePairs pairs;
  for (const AddedToken& token : tokens) {
    const std::string& text = token.text;
    text.size() == 1 ? pairs.add_with_any_second(text[0]) : pairs.add(text[0], text[1]);
  }
  return pairs;
}

class AddedTokens final : public Stage {
 public:
  AddedTokens(std::unique_ptr<Tokenizer> inner, std::vector<AddedToken> tokens,
              std::shared_ptr<SpecialText> special, AddedTokenSettings settings)
      : Stage(std::move(inner)),
        tokens_(std::move(tokens)),
        special_(std::move(special)),
        settings_(settings),
        openings_(openings_of(tokens_)) {
    std::ranges::stable_sort(tokens_, {}, &AddedToken::text);
    const auto same_text = [](const AddedToken& a, const AddedToken& b) { return a.text == b.text; };
    tokens_.erase(std::unique(tokens_.begin(), tokens_.end(), same_text), tokens_.end());
    for (const AddedToken& token : tokens_) {
      const std::string& text = token.text;
      takes_any_ |= takes(token);
      takes_whitespace_ |= takes(token) && (token.takes_whitespace_before || token.takes_whitespace_after);
      for (std::size_t i = 1; i < text.size(); ++i) inside_.add(text[i - 1], text[i]);
      if (!takes(token)) continue;
      text.size() == 1 ? endings_.add_with_any_first(text[0])
                       : endings_.add(text[text.size() - 2], text.back());
    }
  }

  // What follows a token starts a piece, so no cut may lie just after one, or after whitespace that one
  // takes. Nor may it follow a mark, which the normalizers within might have joined to a token's end.
  std::size_t last_cut(std::string_view window) const override {
    return last_inner_cut_where(window, [&](std::size_t cut) {
      if (inside_.has(&window[cut - 1])) return false;
      if (!takes_any_) return true;
      const utf8::Char before = utf8::decode_before(window, cut);
      return cut >= 3 && !endings_.has(&window[cut - 2]) && !(takes_whitespace_ && is_whitespace(before)) &&
             unicode::class_of(before.code) != unicode::Class::mark;
    });
  }

 private:
  static constexpr std::size_t kMaxMatches = 128;

  // A token, and the text since the one before.
  struct Match {
    std::size_t text_start, start, end;
    TokenId id;
  };

  bool takes(const AddedToken& token) const { return special_->allowed || !token.special; }

  bool may_take(utf8::Char found) const {
    return is_whitespace(found) && !(settings_.spaces_are_marks && found.code == ' ');
  }

  bool watches() const { return takes_any_ || !special_->warned; }

  bool leaves_alone(PaddedText text) const override {
    return !text.empty() && (!watches() || openings_.find(text, 0) >= text.size());
  }

  void encode(PaddedText text, const Call& call) const override {
    std::array<Match, kMaxMatches> matches;
    std::size_t count = 0, done = 0;
    for (std::size_t at = 0; watches() && (at = openings_.find(text, at)) < text.size();) {
      const AddedToken* token = longest_at(text.substr(at));
      if (token == nullptr) {
        ++at;
        continue;
      }
      std::size_t start = at;
      std::size_t end = at += token->text.size();
      if (!takes(*token)) {
        warn_once(*token);
        continue;
      }
      while (token->takes_whitespace_before && start > done && may_take(utf8::decode_before(text, start))) {
        start -= utf8::decode_before(text, start).size;
      }
      while (token->takes_whitespace_after && end < text.size() && may_take(utf8::decode(text, end))) {
        end += utf8::decode(text, end).size;
      }
      matches[count++] = {std::exchange(done, end), start, end, token->id};
      if (count == kMaxMatches) encode_matches(text, {matches.data(), std::exchange(count, 0)}, call);
    }
    encode_matches(text, {matches.data(), count}, call);
    call.pass(text, done, text.size());
  }

  // GPT-NeoX has added tokens for runs of spaces, so the texts between tokens are many and short. Those are
  // much quicker together.
  void encode_matches(PaddedText text, std::span<const Match> matches, const Call& call) const {
    if (matches.size() < 2 || call.spans != nullptr || !settings_.inner_ignores_start) {
      for (const Match& match : matches) {
        call.pass(text, match.text_start, match.start);
        call.emit(match.id, match.start, match.end);
      }
      return;
    }
    std::array<PaddedText, kMaxMatches> texts;
    std::array<std::size_t, kMaxMatches + 1> bounds;
    for (std::size_t i = 0; i < matches.size(); ++i) {
      // A token may begin in the whitespace that the one before it took.
      const Match& match = matches[i];
      texts[i] = text.substr(match.text_start, match.start - std::min(match.start, match.text_start));
    }
    bounds[0] = call.ids.size();
    call.inner.encode_each({texts.data(), matches.size()}, call.ids, nullptr, &bounds[1], TextStart::piece);
    call.ids.resize(call.ids.size() + matches.size());
    for (std::size_t i = matches.size(); i-- != 0;) {
      std::memmove(&call.ids[bounds[i] + i], &call.ids[bounds[i]],
                   (bounds[i + 1] - bounds[i]) * sizeof(TokenId));
      call.ids[bounds[i + 1] + i] = matches[i].id;
    }
  }

  // Narrows the sorted tokens byte by byte. One that ends here sorts first among those that are left.
  const AddedToken* longest_at(std::string_view text) const {
    const AddedToken* longest = nullptr;
    std::span<const AddedToken> left = tokens_;
    for (std::size_t i = 0; i < text.size() && !left.empty(); ++i) {
      const auto byte_at = [i](const AddedToken& token) { return static_cast<unsigned char>(token.text[i]); };
      const auto byte = static_cast<unsigned char>(text[i]);
      if (byte < byte_at(left.front()) || byte > byte_at(left.back())) break;
      if (byte_at(left.front()) != byte_at(left.back())) {
        left = {std::ranges::lower_bound(left, byte, {}, byte_at),
                std::ranges::upper_bound(left, byte, {}, byte_at)};
      }
      if (left.empty() || left.front().text.size() != i + 1) continue;
      longest = &left.front();
      left = left.subspan(1);
    }
    return longest;
  }

  void warn_once(const AddedToken& token) const {
    if (special_->warned || special_->warned.exchange(true)) return;
    special_->log.warn("the input holds {}, which is read as ordinary text; give {} to make it token {}",
                       token.text, setting("allow_special"), token.id);
  }

  std::vector<AddedToken> tokens_;
  std::shared_ptr<SpecialText> special_;
  AddedTokenSettings settings_;
  bool takes_any_ = false;
  bool takes_whitespace_ = false;
  PairFinder openings_;
  BytePairs inside_, endings_;
};

}  // namespace

std::unique_ptr<Tokenizer> with_added_tokens(std::unique_ptr<Tokenizer> inner, std::vector<AddedToken> tokens,
                                             std::shared_ptr<SpecialText> special,
                                             AddedTokenSettings settings) {
  std::erase_if(tokens, [](const AddedToken& token) { return token.text.empty(); });
  if (tokens.empty()) return inner;
  return std::make_unique<AddedTokens>(std::move(inner), std::move(tokens), std::move(special), settings);
}

}  // namespace tessera

#include "eval/continuations.h"

#include <algorithm>
#include <utility>

#include "base/setting.h"
#include "base/text.h"
#include "base/utf8.h"
#include "records/documents.h"
#include "tokenize/unicode.h"

namespace tessera::eval {
namespace {

struct Joined {
  Buffer<TokenId> ids;
  Buffer<TextSpan> spans;
  std::size_t context_tokens = 0;
  bool split = false;
};

// A record and its tokens are held whole, so this keeps memory bounded.
constexpr std::size_t kMaxBytes = std::size_t{16} << 20;

void check_size(std::size_t bytes) {
  if (bytes <= kMaxBytes) return;
  throw BadRecord(
      fmt::format("the record comes to over {} MiB of text; shorten it, or score it as a plain text file",
                  kMaxBytes >> 20));
}

Joined encode_record(std::string_view text, Encoder& encoder, TextStart start = TextStart::document) {
  check_size(text.size());
  Joined encoded;
  encoder.encode(Buffer<char>(text), encoded.ids, &encoded.spans, start);
  return encoded;
}

void append_moved(std::vector<TextSpan>& out, std::span<const TextSpan> spans, std::size_t by) {
  for (const TextSpan span : spans) {
    out.push_back({static_cast<std::uint32_t>(span.start + by), static_cast<std::uint32_t>(span.end + by)});
  }
}

// The tokens of the whole text, unless one would span the join: "The dog" and "s" must not become " dogs",
// which would leave nothing to score.
Joined encode_joined(std::string_view text, std::size_t join, Encoder& encoder) {
  Joined whole = encode_record(text, encoder);
  const auto* after = std::ranges::find_if(whole.spans, [&](TextSpan span) { return span.end > join; });
  whole.context_tokens = join == 0 ? 0 : static_cast<std::size_t>(after - whole.spans.begin());
  if (after == whole.spans.end() || after->start >= join) return whole;

  Joined apart = encode_record(text.substr(0, join), encoder);
  apart.context_tokens = apart.ids.size();
  apart.split = true;
  const Joined continuation = encode_record(text.substr(join), encoder, TextStart::cut);
  std::vector<TextSpan> spans;
  append_moved(spans, continuation.spans, join);
  apart.ids.append(continuation.ids);
  apart.spans.append(spans);
  return apart;
}

// A context from a chat template may have its BOS already.
bool needs_bos(const Joined& joined, const ContinuationRules& rules) {
  return joined.context_tokens == 0 || (rules.always_bos && joined.ids[0] != rules.bos_token());
}

// BOS is the oldest token of a context, and so the first to go.
Sequence fit_to_window(const Joined& joined, const ContinuationRules& rules) {
  const std::size_t scored = joined.ids.size() - joined.context_tokens;
  if (scored == 0) throw BadRecord("the continuation has no tokens to score; fill it in");
  if (scored > rules.window) {
    throw BadRecord(fmt::format(
        "the continuation has {} tokens, and the window only {}; shorten it, or score it as a document",
        scored, rules.window));
  }
  const bool adds_bos = needs_bos(joined, rules) && joined.ids.size() <= rules.window;
  std::vector<TokenId> ids;
  if (adds_bos) ids.push_back(rules.bos_token());
  ids.insert(ids.end(), joined.ids.end() - std::min(joined.ids.size(), rules.window + 1), joined.ids.end());
  Sequence sequence = Sequence::scoring_last(std::move(ids), scored);
  sequence.has_added_bos = adds_bos;
  return sequence;
}

// Letters, marks and digits, except those of scripts that are written without spaces.
bool is_in_spaced_word(char32_t code) {
  constexpr std::pair<char32_t, char32_t> kUnspaced[] = {
      {0x0E00, 0x109F},    // Thai, Lao, Tibetan, Myanmar
      {0x1780, 0x17FF},    // Khmer
      {0x1950, 0x1B7F},    // the Tai scripts, Balinese
      {0x2E80, 0xA4CF},    // Han, kana, Bopomofo, Yi
      {0xA980, 0xAADF},    // Javanese, more Myanmar, Tai Viet
      {0xF900, 0xFAFF},    // more Han
      {0xFE00, 0xFE0F},    // variation selectors, which follow Han and emoji
      {0xFF00, 0xFFEF},    // the wide and narrow forms of Chinese and Japanese text
      {0x20000, 0xE01EF},  // more Han, and its selectors
  };
  return unicode::class_of(code) <= unicode::Class::number &&
         std::ranges::none_of(kUnspaced,
                              [&](auto range) { return code >= range.first && code <= range.second; });
}

}  // namespace

void refuse_glued_words(std::string_view context, std::string_view continuation) {
  if (context.empty() || continuation.empty()) return;
  std::size_t last = context.size() - 1;
  while (last != 0 && utf8::is_continuation(context[last])) --last;
  if (!is_in_spaced_word(utf8::decode(context, last).code) ||
      !is_in_spaced_word(utf8::decode(continuation, 0).code))
    return;
  throw BadRecord(fmt::format(
      "a space is missing between the context and the continuation; begin the continuation with one, or give "
      "{} if they are parts of one word",
      setting("allow_split_join")));
}

Request continue_context(std::string_view context, std::span<const std::string> continuations,
                         Encoder& encoder, const ContinuationRules& rules) {
  check_size(context.size() * continuations.size());

  // Tokens begin with their space, so a context that ended in one would make every word unlikely.
  const std::size_t join = strip_right(context).size();
  Request request;
  std::size_t earlier_bytes = 0;
  for (const std::string& continuation : continuations) {
    const std::string text = std::string(context) + continuation;
    const Joined joined = encode_joined(text, join, encoder);
    request.split_join |= joined.split;
    request.truncated |= joined.ids.size() + (needs_bos(joined, rules) ? 1 : 0) > rules.window + 1;
    if (rules.for_debug_file) {
      const std::size_t shown = request.sequences.empty() ? 0 : joined.context_tokens;
      request.unscored.insert(request.unscored.end(), joined.ids.begin() + shown,
                              joined.ids.begin() + joined.context_tokens);
      append_moved(request.spans, {joined.spans.begin() + shown, joined.spans.end()}, earlier_bytes);
      earlier_bytes += text.size() - join;
    }
    request.sequences.push_back(fit_to_window(joined, rules));
  }
  return request;
}

}  // namespace tessera::eval

#include "chat/turns.h"

#include <algorithm>
#include <functional>

#include "base/text.h"

namespace tessera::chat {
namespace {

using jinja::Span;

std::string_view stripped(std::string_view text) { return strip_right(strip_left(text)); }

bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

struct Match {
  std::size_t in_text = 0;
  std::size_t in_pattern = 0;
};

// How far two texts agree, where whitespace that only one has does not count.
Match match_start(std::string_view text, std::string_view pattern) {
  Match agreed;
  for (std::size_t i = 0, j = 0; i < text.size() && j < pattern.size();) {
    if (text[i] == pattern[j]) {
      const bool is_next = i == agreed.in_text && j == agreed.in_pattern;
      ++i;
      ++j;
      if (is_next || !is_blank(text[i - 1])) agreed = {i, j};
    } else if (is_blank(pattern[j])) {
      ++j;
    } else if (is_blank(text[i])) {
      ++i;
    } else {
      break;
    }
  }
  return agreed;
}

// What the template wrote before the message's own text.
std::string_view header_of(const Transcript& transcript, const Turn& turn) {
  const std::span<const Span> copies = transcript.copies_in(turn.begin, turn.end);
  return transcript.text(turn.begin, copies.empty() ? turn.end : std::max(turn.begin, copies[0].begin));
}

// How much of a turn the prompt has given.
std::size_t given_by(std::string_view prompt, std::string_view turn, std::string_view header) {
  if (turn.starts_with(prompt)) return prompt.size();
  // A first turn may start with a preamble.
  if (const std::size_t at = header.find(prompt); at != header.npos && !stripped(prompt).empty())
    return at + prompt.size();
  // The prompt goes on where this turn does not, as with a <think> that is left out of earlier turns. What
  // they share counts as far as its last whole word or tag.
  const Match match = match_start(header, prompt);
  std::size_t size = match.in_text;
  const auto starts_word = [](std::string_view text, std::size_t at) {
    return at == text.size() || is_blank(text[at]) || text[at] == '<' || text[at] == '[';
  };
  if (starts_word(header, size) && starts_word(prompt, match.in_pattern)) return size;
  while (size != 0 && !is_blank(header[size - 1]) && header[size - 1] != '>' && header[size - 1] != ']') {
    if (--size; header[size] == '<' || header[size] == '[') break;
  }
  return size;
}

std::uint32_t end_of(const Transcript& transcript, std::string_view part) {
  return static_cast<std::uint32_t>(part.data() + part.size() - transcript.text().data());
}

// The special token that the template wrote next after a turn, with only whitespace between, or nothing.
std::string_view token_after(const Transcript& transcript, const Turn& turn, const SpecialTokens& special) {
  const std::string_view rest = strip_left(transcript.text().substr(turn.end));
  const std::string_view token = rest.substr(0, special.at_start_of(rest));
  return transcript.copies_in(turn.end, end_of(transcript, token)).empty() ? token : std::string_view();
}

std::uint32_t end_of_reply(const Transcript& transcript, const Turn& turn, std::uint32_t start,
                           const Closing& closing, const SpecialTokens& special) {
  const std::string_view tail = transcript.text(transcript.template_text_before(turn.end, start), turn.end);
  if (const std::size_t at = tail.rfind(closing.token); at != tail.npos && !closing.token.empty()) {
    const std::string_view rest = stripped(tail.substr(at + closing.token.size()));
    if (rest.empty() || rest == special.eos() || rest == closing.trailer)
      return end_of(transcript, tail.substr(at, closing.token.size()));
  }
  // A call of a tool, or the last turn, may end with a token of its own.
  const std::string_view last = special.last_in(tail);
  const bool is_open = closing.is_by_next_turn || turn.is_interrupted || stripped(tail).empty();
  if (is_open && (last.empty() || last != special.eos())) {
    if (const std::string_view next = token_after(transcript, turn, special); !next.empty())
      return end_of(transcript, next);
  }
  if (!last.empty() && (!is_open || last == special.eos())) return end_of(transcript, last);
  return stripped(tail).empty() ? turn.end : end_of(transcript, strip_right(tail));
}

}  // namespace

void Transcript::read(const jinja::Context& context) {
  text_ = context.text();
  copies_.clear();
  generations_.clear();
  loops_.clear();
  for (const Span& span : context.spans())
    (span.kind == Span::Kind::copy   ? copies_
     : span.kind == Span::Kind::turn ? loops_
                                     : generations_)
        .push_back(span);
  std::ranges::sort(generations_, {}, &Span::begin);
  flatten_loops();
}

void Transcript::find_last_reply(jinja::Origin reply) {
  if (turns_.empty() || copies_.empty() || turns_.back().origin >= reply) return;
  if (copies_.back().origin == reply && copies_.back().begin >= turns_.back().end)
    turns_.push_back({turns_.back().end, static_cast<std::uint32_t>(text_.size()), reply, false});
}

// Each byte goes to the innermost loop that was at a message.
void Transcript::flatten_loops() {
  const auto is_outside = [](const Span& a, const Span& b) {
    return a.begin != b.begin ? a.begin < b.begin : a.end > b.end;
  };
  if (std::ranges::adjacent_find(loops_, std::not_fn(is_outside)) != loops_.end()) {
    std::ranges::reverse(loops_);
    std::ranges::stable_sort(loops_, is_outside);
  }
  turns_.clear();
  std::uint32_t at = 0;
  const auto advance = [&](std::uint32_t to) {
    for (; !open_.empty(); open_.pop_back()) {
      const Span& inner = open_.back();
      const std::uint32_t end = std::min(inner.end, to);
      if (at < end) {
        const bool goes_on =
            !turns_.empty() && turns_.back().origin == inner.origin && turns_.back().end == at;
        if (!goes_on) turns_.push_back({at, end, inner.origin, false});
        turns_.back().end = at = end;
        turns_.back().is_interrupted = end < inner.end;
      }
      if (inner.end > to) break;
    }
    at = to;
  };
  for (const Span& loop : loops_) {
    advance(loop.begin);
    open_.push_back(loop);
  }
  advance(UINT32_MAX);
}

std::span<const Span> Transcript::copies_in(std::uint32_t begin, std::uint32_t end) const {
  const auto first = std::ranges::upper_bound(copies_, begin, {}, &Span::end);
  return {first, std::ranges::lower_bound(first, copies_.end(), end, {}, &Span::begin)};
}

std::uint32_t Transcript::template_text_before(std::uint32_t end, std::uint32_t begin) const {
  const std::span<const Span> copies = copies_in(begin, end);
  return copies.empty() ? begin : std::min(copies.back().end, end);
}

// The two are laid side by side at the record's last text, since a template may rewrite what comes before
// that.
std::optional<Prompt> prompt_within(const Transcript& whole, const Turn& turn, const Transcript& prompted) {
  const std::string_view between = whole.text(whole.template_text_before(turn.begin), turn.begin);
  const auto size = static_cast<std::uint32_t>(prompted.text().size());
  const std::string_view ending = prompted.text().substr(prompted.template_text_before(size));
  if (ending.starts_with(between)) return Prompt{std::string(ending.substr(between.size()))};
  if (between.starts_with(ending) && stripped(between.substr(ending.size())).empty())
    return Prompt{"", std::string(between.substr(ending.size()))};
  const Match match = match_start(ending, between);
  if (stripped(between.substr(match.in_pattern)).empty() || stripped(ending.substr(match.in_text)).empty())
    return Prompt{std::string(ending.substr(match.in_text))};
  // The last turn is written in another way than earlier ones, so the prompt is what follows it.
  if (prompted.turns().empty() || prompted.turns().back().end == size) return std::nullopt;
  return Prompt{std::string(prompted.text().substr(prompted.turns().back().end))};
}

bool Prompt::fits(const Transcript& transcript, const Turn& turn) const {
  const std::string_view header = stripped(header_of(transcript, turn));
  // A lone tag, such as </think>, is an answer to the prompt and no header.
  const bool is_one_tag = header.starts_with('<') && header.find('>') + 1 == header.size();
  return stripped(text).empty() || header.empty() || is_one_tag || given_by(text, header, header) != 0;
}

Closing Closing::of(const Transcript& transcript, const Turn& turn, const SpecialTokens& special) {
  const std::string_view tail =
      transcript.text(transcript.template_text_before(turn.end, turn.begin), turn.end);
  const std::size_t eos = special.eos().empty() ? tail.npos : tail.find(special.eos());
  const std::string_view token =
      eos != tail.npos ? tail.substr(eos, special.eos().size()) : special.last_in(tail);
  if (token.empty())
    return {"", "", stripped(tail).empty() && !token_after(transcript, turn, special).empty()};
  return {std::string(token), std::string(stripped(transcript.text(end_of(transcript, token), turn.end))),
          false};
}

Range reply_in(const Transcript& transcript, const Turn& turn, const Prompt& prompt, const Closing& closing,
               const SpecialTokens& special) {
  const std::size_t given =
      given_by(prompt.text, transcript.text(turn.begin, turn.end), header_of(transcript, turn));
  const auto start = static_cast<std::uint32_t>(turn.begin + given);
  const std::size_t early = transcript.text(0, start).ends_with(prompt.left_out) ? prompt.left_out.size() : 0;
  return {static_cast<std::uint32_t>(start - early), end_of_reply(transcript, turn, start, closing, special)};
}

}  // namespace tessera::chat

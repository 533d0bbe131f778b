// Where pieces start in 64 bytes of text, by shifts and logic on one bit mask for each class of character.
//
// A block always begins at a piece, so nothing carries over from the last one. The rules cover what is
// common. They flag the rest (contractions, odd whitespace) as `doubtful`, and piece_end() takes that one
// piece.
#pragma once

#include <cstdint>

#include "tokenize/split/pattern.h"

namespace tessera {

// Bit i is byte i, so `mask << 1` reads "after one of these". A character sets the bits of all its bytes.
struct ClassMasks {
  std::uint64_t upper, lower, caseless, mark, number, whitespace;
  std::uint64_t space, newline, apostrophe, slash;
  std::uint64_t script, unmatched;  // as PatternRules tells them
  std::uint64_t wide;               // the bytes of characters beyond ASCII
  std::uint64_t tail;               // those bytes but the first of each
  std::uint64_t end;                // the byte after the text, if it is in the block

  std::uint64_t letter() const { return upper | lower | caseless; }
};

struct BlockStarts {
  std::uint64_t starts;
  std::uint64_t doubtful;
};

namespace block_rules {

using Script = PatternRules::Script;
using Words = PatternRules::Words;

constexpr std::uint64_t first_of_run(std::uint64_t mask) { return mask & ~(mask << 1); }

// The carry of an addition ripples from a seed through a run, and comes to rest just after it.
constexpr std::uint64_t rest_of_run(std::uint64_t mask, std::uint64_t seeds) {
  return mask & ~(mask + seeds);
}
constexpr std::uint64_t after_run(std::uint64_t mask, std::uint64_t seeds) { return (mask + seeds) & ~mask; }

// Every third digit of a run.
inline std::uint64_t digit_triples(std::uint64_t digits) {
  const std::uint64_t fourth = digits & digits << 1 & digits << 2 & digits << 3;
  std::uint64_t starts = 0;
  for (std::uint64_t next = first_of_run(digits); next != 0; next = next << 3 & fourth) starts |= next;
  return starts;
}

// Where earlier passes have cut the text. Nothing reaches across these, and whitespace ends at them as it
// does at the end of the text.
template <PatternRules rules>
std::uint64_t earlier_cuts(const ClassMasks& m) {
  const auto edges = [](std::uint64_t mask) { return mask ^ mask << 1; };
  return (rules.numbers_apart ? edges(m.number) : 0) | (rules.script == Script::cjk ? edges(m.script) : 0);
}

//   text             so,  go 12 now
//   class changes    1.11.1.11.11..
//   after a space    .....1..1..1..   joins the space, and so is no start
//   last whitespace  ....1..1..1...   starts a piece, even inside a run
//   starts           1.111..1..1...
template <PatternRules rules>
BlockStarts spaced_words(const ClassMasks& m) {
  const std::uint64_t letter = m.letter();
  const std::uint64_t symbol = ~(letter | m.number | m.whitespace);
  const std::uint64_t cuts = earlier_cuts<rules>(m) | (rules.digits == 1 ? m.number & ~m.tail : 0);
  const std::uint64_t words = first_of_run(letter) | first_of_run(m.number) | first_of_run(symbol);
  const std::uint64_t last_whitespace = m.whitespace & ~((m.whitespace | m.end | cuts) >> 1);
  const std::uint64_t starts =
      (words & ~(m.space << 1)) | first_of_run(m.whitespace) | last_whitespace | cuts;
  return {starts, (m.apostrophe & starts & letter >> 1) | (m.whitespace & m.wide)};
}

// Symbols take in the newlines after them. Other whitespace breaks after its last newline: an indent is a
// start unless another newline follows.
template <PatternRules rules>
BlockStarts whitespace_starts(const ClassMasks& m, std::uint64_t symbol, std::uint64_t cuts) {
  const std::uint64_t blank = m.whitespace & ~m.newline;
  const std::uint64_t taken = rest_of_run(m.newline, m.newline & symbol << 1 & ~cuts);
  const std::uint64_t indents = blank & m.newline << 1;
  const std::uint64_t last_blank = blank & ~((m.whitespace | m.end | cuts) >> 1);
  const std::uint64_t line_ends = rules.last_whitespace_whole ? m.newline | m.end : m.newline;
  return {first_of_run(m.whitespace & ~taken) | indents | last_blank,
          (after_run(blank, indents) & line_ends) | (m.whitespace & m.wide) |
              (rules.symbols_take_slashes ? m.slash & taken << 1 : 0)};
}

// All the patterns after GPT-2's, in which a word takes in the blank or the lone symbol before it.
template <PatternRules rules>
BlockStarts prefixed_words(const ClassMasks& m) {
  const std::uint64_t cuts = earlier_cuts<rules>(m);
  const std::uint64_t han = rules.script == Script::han ? m.script : 0;
  const std::uint64_t word = (m.letter() | (rules.marks_in_words ? m.mark : 0)) & ~han;
  const std::uint64_t symbol = ~(word | han | m.number | m.whitespace);
  const std::uint64_t symbol_starts = (first_of_run(symbol) & ~(m.space << 1)) | (symbol & cuts);

  auto [starts, doubtful] = whitespace_starts<rules>(m, symbol, cuts);
  starts |= symbol_starts | cuts | first_of_run(han);
  starts |= rules.digits == 1 ? m.number & ~m.tail : digit_triples(m.number);
  doubtful |= m.unmatched | (han & ~m.letter()) | (rules.digits == 1 ? 0 : m.number & m.wide);

  std::uint64_t prefixed = (m.whitespace & ~m.newline) << 1;
  if (rules.words == Words::after_ascii) {
    // Such a word ends with its ASCII letters.
    const std::uint64_t ascii_letter = m.letter() & ~m.wide;
    const std::uint64_t after_symbol = symbol_starts << 1 & ascii_letter;
    prefixed |= after_symbol;
    starts |= after_run(ascii_letter, after_symbol) & word;
  } else {
    prefixed |= after_run(m.tail, symbol_starts << 1);
  }
  starts |= first_of_run(word) & ~prefixed;

  if (rules.words == Words::by_case) {
    starts |= m.upper & m.lower << 1;
    doubtful |= (m.upper & ((m.caseless | m.mark) & word) << 1) | (m.mark & ~(word << 1));
    if (rules.contractions) doubtful |= m.apostrophe & word << 1;
  } else if (rules.contractions) {
    doubtful |= m.apostrophe & starts & m.letter() >> 1;
  }
  return {starts, doubtful};
}

}  // namespace block_rules

template <PatternRules rules>
BlockStarts starts_in(const ClassMasks& masks) {
  if constexpr (rules.words == PatternRules::Words::after_space)
    return block_rules::spaced_words<rules>(masks);
  return block_rules::prefixed_words<rules>(masks);
}

}  // namespace tessera

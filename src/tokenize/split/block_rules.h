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
  std::uint64_t wide;  // the bytes of characters beyond ASCII
  std::uint64_t tail;  // those bytes but the first of each
  std::uint64_t end;   // the byte after the text, if it is in the block

  std::uint64_t letter() const { return upper | lower | caseless; }
};

struct BlockStarts {
  std::uint64_t starts;
  std::uint64_t doubtful;
};

namespace block_rules {

constexpr std::uint64_t first_of_run(std::uint64_t mask) { return mask & ~(mask << 1); }

// The carry of an addition ripples from a seed through a run, and comes to rest just after it.
constexpr std::uint64_t rest_of_run(std::uint64_t mask, std::uint64_t seeds) {
  return mask & ~(mask + seeds);
}
constexpr std::uint64_t after_run(std::uint64_t mask, std::uint64_t seeds) { return (mask + seeds) & ~mask; }

//   text             so,  go 12 now
//   class changes    1.11.1.11.11..
//   after a space    .....1..1..1..   joins the space, and so is no start
//   last whitespace  ....1..1..1...   starts a piece, even inside a run
//   starts           1.111..1..1...
inline BlockStarts gpt2(const ClassMasks& m) {
  const std::uint64_t letter = m.letter();
  const std::uint64_t symbol = ~(letter | m.number | m.whitespace);
  const std::uint64_t words = first_of_run(letter) | first_of_run(m.number) | first_of_run(symbol);
  const std::uint64_t last_whitespace = m.whitespace & ~((m.whitespace | m.end) >> 1);
  const std::uint64_t starts = (words & ~(m.space << 1)) | first_of_run(m.whitespace) | last_whitespace;
  return {starts, (m.apostrophe & starts & letter >> 1) | (m.whitespace & m.wide)};
}

// Every third digit of a run.
inline std::uint64_t digit_triples(std::uint64_t digits) {
  const std::uint64_t fourth = digits & digits << 1 & digits << 2 & digits << 3;
  std::uint64_t starts = 0;
  for (std::uint64_t next = first_of_run(digits); next != 0; next = next << 3 & fourth) starts |= next;
  return starts;
}

// What cl100k and o200k share, given the characters that make words.
template <Pattern pattern>
BlockStarts around_words(const ClassMasks& m, std::uint64_t word) {
  const std::uint64_t symbol = ~(word | m.number | m.whitespace);
  const std::uint64_t symbol_starts = first_of_run(symbol) & ~(m.space << 1);
  const std::uint64_t blank = m.whitespace & ~m.newline;

  // A word takes in the blank or the lone symbol before it.
  const std::uint64_t prefixed = blank << 1 | after_run(m.tail, symbol_starts << 1);
  const std::uint64_t word_starts = first_of_run(word) & ~prefixed;

  // Symbols take in the newlines after them. Other whitespace breaks after its last newline: an indent is a
  // start unless another newline follows.
  const std::uint64_t taken = rest_of_run(m.newline, m.newline & symbol << 1);
  const std::uint64_t indents = blank & m.newline << 1;
  const std::uint64_t last_blank = blank & ~((m.whitespace | m.end) >> 1);
  const std::uint64_t whitespace_starts = first_of_run(m.whitespace & ~taken) | indents | last_blank;

  const std::uint64_t number_starts = pattern == Pattern::qwen2 ? m.number : digit_triples(m.number);
  const std::uint64_t line_ends = pattern == Pattern::cl100k ? m.newline | m.end : m.newline;
  std::uint64_t doubtful = (after_run(blank, indents) & line_ends) | ((m.whitespace | m.number) & m.wide);
  if (pattern == Pattern::o200k) doubtful |= m.slash & taken << 1;
  return {word_starts | symbol_starts | number_starts | whitespace_starts, doubtful};
}

template <Pattern pattern>
BlockStarts cl100k(const ClassMasks& m) {
  BlockStarts found = around_words<pattern>(m, m.letter());
  found.doubtful |= m.apostrophe & found.starts & m.letter() >> 1;
  return found;
}

inline BlockStarts o200k(const ClassMasks& m) {
  const std::uint64_t word = m.letter() | m.mark;
  BlockStarts found = around_words<Pattern::o200k>(m, word);
  found.starts |= m.upper & m.lower << 1;
  found.doubtful |=
      (m.apostrophe & word << 1) | (m.upper & (m.caseless | m.mark) << 1) | (m.mark & ~(word << 1));
  return found;
}

}  // namespace block_rules

template <Pattern pattern>
BlockStarts starts_in(const ClassMasks& masks) {
  if constexpr (pattern == Pattern::gpt2) return block_rules::gpt2(masks);
  if constexpr (pattern == Pattern::o200k) return block_rules::o200k(masks);
  return block_rules::cl100k<pattern>(masks);
}

}  // namespace tessera

// From ids to rows: positions, offsets, and the characters that tokens share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "views/document_part.h"
#include "views/step_decoder.h"

namespace tessera::views {

// A character of which a token holds only `size` bytes.
struct PartialCharacter {
  char32_t character : 24 = 0;
  std::uint32_t size : 8 = 0;
  explicit operator bool() const { return size != 0; }
};

struct Row {
  // With no constructor, GCC clears all of a new row with `rep stos`, which slows `dump` by a quarter.
  Row();

  std::uint64_t doc = 0;
  std::uint64_t index = 0;
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::int32_t id = 0;
  TokenKind kind = TokenKind::unused;  // stays so for an id that the vocabulary lacks, which has no bytes
  std::string_view bytes;
  PartialCharacter continued;  // the token's first bytes, if their character began in an earlier token
  PartialCharacter begun;      // its last bytes, if they begin a character that ends in a later one
  std::optional<bool> trained;
  std::string label;  // in JSON, if it has one that is no mask
  std::optional<Choice> choice;
  TokenScore score;
  std::vector<Guess> top;
  BaselineScore baseline;
  std::vector<Guess> baseline_top;

  bool has_partial_character() const { return continued || begun; }

  // The bytes, or "<id>" if the vocabulary lacks the token.
  std::string text() const;

  // The one or two characters of which the token holds a part.
  std::string part_of() const;

  // The token's share of the running text, in which a split character goes whole to its first token.
  std::string running_text() const;
};

class RowBuilder {
 public:
  explicit RowBuilder(const Vocabulary& vocabulary) : vocabulary_(vocabulary), decoder_(vocabulary) {}

  // Adds the rows for the part's tokens [first, last).
  void add(const DocumentPart& part, std::size_t first, std::size_t last);

  // Implied by a part of another document.
  void end_document();

  // The rows that later tokens cannot change: all but those of an unfinished character.
  std::span<const Row> settled() const { return std::span(rows_).first(settled_count()); }
  void drop_settled();

 private:
  std::size_t settled_count() const { return unfinished_.empty() ? rows_.size() : unfinished_row_; }
  void follow_characters(std::string_view bytes);
  std::size_t continue_character(std::string_view bytes);

  const Vocabulary& vocabulary_;
  StepDecoder decoder_;
  std::vector<Row> rows_;

  std::uint64_t doc_ = 0;
  std::uint64_t index_ = 0;
  std::uint64_t decoded_size_ = 0;

  std::string unfinished_;           // the bytes so far of a character
  std::size_t unfinished_row_ = 0;   // the row in which it began
  std::size_t unfinished_head_ = 0;  // how many of its bytes that row holds
};

}  // namespace tessera::views

// The split patterns that need no regex engine: their scalar reference, and where they can be cut.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tessera {

enum class Pattern : std::uint8_t {
  gpt2,
  cl100k,
  llama3,  // cl100k, but whitespace at the end of the text still breaks after its last newline
  qwen2,   // llama3, with one digit to a piece
  o200k,
};

// The regex that a pattern stands for, and the way back from any of its published spellings.
std::string_view regex_of(Pattern pattern);
std::optional<Pattern> recognize_pattern(std::string_view regex);

// The end of the piece that starts at text[start]. No pattern looks behind, so splitting can resume at any
// piece.
std::size_t piece_end(Pattern pattern, std::string_view text, std::size_t start);

// Whether a text can be cut between these two characters without changing a piece on either side.
bool is_cut(Pattern pattern, char32_t before, char32_t after);

}  // namespace tessera

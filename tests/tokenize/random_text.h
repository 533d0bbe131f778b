// Seeded text that is dense in what split patterns treat specially.
#pragma once

#include <random>
#include <string>
#include <string_view>

namespace tessera::test {

inline std::string random_text(std::mt19937& random, std::size_t atoms) {
  static constexpr std::string_view kAtoms[] = {
      " ", " ", " ", "  ", "\n", "\n", "\r\n", "\t", "a", "the", "ing", "A", "HTTP", "s", "S", "t", "ll",
      "LL", "re", "ve", "'", "'", "1", "23", "4567", ".", ";", "/", "/", "==", "<|endoftext|>", "<", "_",
      std::string_view("\0", 1), "\x1c",
      // Beyond ASCII: letters of each case, marks, numbers, whitespace, and one of Unicode 16.
      "é", "É", "ſ", "ǅ", "ʰ", "д", "Д", "ё", "Ѡ", "猫", "क", "힣", "α", "一", "の", "。", "🦉", "\u0301",
      "\ufe0f", "²", "٣", "\u00a0", "\u3000", "\u0085", "\u180e", "\U00010d4a", "\u1100\u1161",
      // Han that is a symbol, a number, a mark or past DeepSeek's range, and kana that are no letters.
      "\u2e80", "〇", "\U00016ff0", "\u9fa6", "\u3400", "々", "・", "\u3099", "\u3040", "\u200d",
      // A digit only since Unicode 17.
      "\U00011de0",
      // Not UTF-8.
      "\xff", "\xd0", "\xe5\x8c", "\x80", "\xed\xa0\x80", "\xe0\x83\xa9", "\xc1\x81", "\xf0\x9f\xa6"};
  // Each text favours a few atoms, so that long runs and rare neighbours both occur.
  std::string_view favourites[4];
  for (std::string_view& atom : favourites) atom = kAtoms[random() % std::size(kAtoms)];
  const unsigned bias = random() % 12;
  std::string text;
  for (std::size_t i = 0; i < atoms; ++i) {
    text += random() % 11 < bias ? favourites[random() % 4] : kAtoms[random() % std::size(kAtoms)];
  }
  return text;
}

}  // namespace tessera::test

#include "tensor/codebooks.h"

#include <sstream>
#include <string>

#include "base/embedded.h"

TESSERA_EMBEDDED(codebooks_text)

namespace tessera {
namespace {

// A line is a name, the levels, a colon, and then a digit for each number, which chooses its level.
std::vector<std::int8_t> next_codebook(std::istream& text) {
  std::string word;
  text >> word;
  std::vector<std::int8_t> levels;
  while (text >> word && word != ":") levels.push_back(static_cast<std::int8_t>(std::stoi(word)));
  std::getline(text, word);
  std::vector<std::int8_t> numbers;
  for (const char digit : word) {
    if (digit != ' ') numbers.push_back(levels.at(digit - '0'));
  }
  return numbers;
}

}  // namespace

const Codebooks& codebooks() {
  static const Codebooks kAll = [] {
    std::istringstream text{std::string(codebooks_text())};
    return Codebooks{next_codebook(text), next_codebook(text), next_codebook(text),
                     next_codebook(text), next_codebook(text), next_codebook(text)};
  }();
  return kAll;
}

}  // namespace tessera

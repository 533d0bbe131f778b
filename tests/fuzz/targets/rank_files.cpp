// A rank file, its pattern, and a text for it.
#include "fuzz/encoding.h"
#include "tokenize/formats/formats.h"
#include "tokenize/split/pattern.h"

namespace tessera::fuzz {
namespace {

// Every rank file needs these, and they are too many for a fuzzer to keep intact.
std::string lines_for_all_bytes() {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string lines;
  for (int byte = 0; byte < 256; ++byte)
    lines += fmt::format("{}{}== {}\n", kDigits[byte / 4], kDigits[byte % 4 * 16], byte);
  return lines;
}

}  // namespace

void rank_files(Input input) {
  static const std::string all_bytes = lines_for_all_bytes();
  std::string file = input.flag() ? all_bytes : "";
  file += input.field();
  const std::string_view text = input.field();
  const std::string_view regex = input.rest();
  const auto tokenizer = build_tokenizer(
      read_rank_file(file, std::string(regex.empty() ? regex_of(Pattern::gpt2) : regex)), false);
  const std::string decoded = check_encoding(*tokenizer, text);
  expect(!regex.empty() || decoded == text, "decoding gives the text back");
}

}  // namespace tessera::fuzz

// Two columns' names or numbers, and a TSV, CSV or JSONL file.
#include "commands/decode.h"
#include "fuzz/fuzz.h"
#include "tokenize/load.h"

namespace tessera::fuzz {

void columns(Input input) {
  static const auto tokenizer = load_tokenizer({});
  DecodeOptions options{.skip_special = input.flag()};
  if (input.flag()) options.input.pad_id = 1;
  std::vector<std::string> columns = {std::string(input.field())};
  if (const std::string_view second = input.field(); !second.empty()) columns.emplace_back(second);

  const std::string_view file = input.rest();
  std::string_view uncopied = file;
  bool is_copy = true;  // copied stretches and decoded cells take turns
  rewrite_columns(file, columns, options, tokenizer->vocabulary(), [&](std::string_view part) {
    if (!std::exchange(is_copy, !is_copy)) return;
    expect(part.begin() >= uncopied.begin() && part.end() <= file.end(), "the file is copied in order");
    uncopied = {part.end(), file.end()};
  });
  expect(uncopied.empty(), "the file is copied to its end");
}

}  // namespace tessera::fuzz

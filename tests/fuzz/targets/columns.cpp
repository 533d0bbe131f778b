// Two columns' names or numbers, and a TSV, CSV or JSONL file.
#include "commands/decode_columns/rewrite.h"
#include "fuzz/fuzz.h"
#include "tokenize/load.h"

namespace tessera::fuzz {

void columns(Input input) {
  static const auto tokenizer = load_tokenizer({});
  ColumnOptions options{.skip_special = input.flag()};
  if (input.flag()) options.pad_id = 1;
  options.columns.emplace_back(input.field());
  if (const std::string_view second = input.field(); !second.empty()) options.columns.emplace_back(second);

  const std::string_view file = input.rest();
  std::string_view uncopied = file;
  bool is_copy = true;  // copied stretches and decoded cells take turns
  rewrite_columns(file, options, tokenizer->vocabulary(), [&](std::string_view part) {
    if (!std::exchange(is_copy, !is_copy)) return;
    expect(part.begin() >= uncopied.begin() && part.end() <= file.end(), "the file is copied in order");
    uncopied = {part.end(), file.end()};
  });
  expect(uncopied.empty(), "the file is copied to its end");
}

}  // namespace tessera::fuzz

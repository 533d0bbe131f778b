// A folder with side files, or one file of any kind; a declared special token; and a text for them. An empty
// field is an absent file.
#include "fuzz/encoding.h"
#include "support/scratch.h"
#include "tokenize/load.h"

namespace tessera::fuzz {

void tokenizer_folders(Input input) {
  const test::Scratch scratch;
  TokenizerOptions options{.name = scratch.folder(), .allow_special = input.flag()};
  const std::string_view text = input.field();
  if (const std::string_view special = input.field(); !special.empty()) options.special.emplace_back(special);
  if (const std::string_view file = input.field(); !file.empty()) options.name = scratch.write("file", file);
  for (const char* name : {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
                           "config.json", "spm.model", "vocab.txt", "vocab.json", "merges.txt"}) {
    if (const std::string_view content = input.field(); !content.empty()) scratch.write(name, content);
  }
  check_encoding(*load_tokenizer(options), text);
}

}  // namespace tessera::fuzz

// A tokenizer's folder, a fairseq dictionary, labels, and a text for them. An empty field is an absent file.
#include "fuzz/encoding.h"
#include "support/scratch.h"
#include "tokenize/load.h"

namespace tessera::fuzz {

void tokenizers(Input input) {
  const test::Scratch scratch;
  const auto next_file = [&](std::string_view name) {
    const std::string_view content = input.field();
    return content.empty() ? "" : scratch.write(name, content);
  };
  TokenizerOptions options{.name = scratch.folder()};
  options.allow_special = input.flag();
  options.lowercase = input.flag();
  const std::string_view text = input.field();
  for (const char* name :
       {"tokenizer.json", "vocab.json", "merges.txt", "tokenizer_config.json", "spm.model"})
    next_file(name);
  options.dict = next_file("dict");
  options.labels = next_file("labels");
  check_encoding(*load_tokenizer(options), text);
}

}  // namespace tessera::fuzz

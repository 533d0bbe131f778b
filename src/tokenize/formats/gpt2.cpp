#include "base/embedded.h"
#include "tokenize/bpe/model.h"
#include "tokenize/formats/archive.h"
#include "tokenize/formats/formats.h"
#include "tokenize/stages/added_tokens.h"

TESSERA_EMBEDDED(gpt2_table)

namespace tessera {

std::unique_ptr<Tokenizer> load_builtin_gpt2(const TokenizerOptions& options) {
  BpeModel model;
  ArchiveReader tables{gpt2_table()};
  model.vocabulary.archive(tables);
  model.merges.archive(tables);
  model.vocabulary.bos = model.vocabulary.eos = model.vocabulary.size() - 1;
  std::vector<AddedToken> special{{"<|endoftext|>", *model.vocabulary.eos}};
  return with_added_tokens(make_bpe_tokenizer(std::move(model), pattern_splitter(Pattern::gpt2)),
                           std::move(special), options.allow_special);
}

}  // namespace tessera

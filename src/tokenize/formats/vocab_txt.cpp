// BERT's vocab.txt: a token on each line, whose number from 0 is its id.
#include "base/error.h"
#include "tokenize/formats/formats.h"

namespace tessera {

// Every line counts, a blank one too, so these are not the lines of for_each_line().
TokenizerSpec read_vocab_txt(std::string_view content, step::BertNormalizer normalizer) {
  if (utf8::find_invalid(content) != content.npos) fail("not UTF-8; save the file as UTF-8");
  TokenizerSpec spec{.normalizers = {normalizer},
                     .pre_tokenizers = {step::BertPreTokenizer{}},
                     .model = {ModelSpec::Kind::wordpiece},
                     .decoder = {DecoderSpec::Kind::wordpiece}};
  for (content = utf8::without_byte_order_mark(content); !content.empty();) {
    const std::string_view line = content.substr(0, content.find('\n'));
    content.remove_prefix(std::min(line.size() + 1, content.size()));
    spec.model.tokens.set(spec.model.tokens.size(), line.substr(0, line.find_last_not_of(" \t\r") + 1),
                          TokenKind::text);
  }
  for (const char* name : {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"}) {
    if (const std::optional<TokenId> id = spec.find(name)) spec.added.push_back({name, *id});
  }
  spec.model.unknown = spec.find("[UNK]");
  spec.bos = spec.find("[CLS]");
  spec.eos = spec.find("[SEP]");
  spec.pad = spec.find("[PAD]");
  spec.adds_bos = spec.bos.has_value();
  return spec;
}

}  // namespace tessera

// A SentencePiece model stands in for the tokenizer.json that was converted from it, unless that changed the
// ids.
#include "tokenize/formats/files.h"
#include "tokenize/formats/formats.h"
#include "tokenize/formats/json_fields.h"

namespace tessera {
namespace {

// Unigram models list [piece, score]; BPE models map piece to id.
bool has_same_ids(const Json& vocab, const Vocabulary& vocabulary) {
  std::size_t index = 0;
  for (const auto& [key, value] : vocab.items()) {
    const std::size_t id = vocab.is_array() ? index++ : token_id(value);
    const std::string piece = vocab.is_array() ? value.at(0).get<std::string>() : key;
    const bool is_ordinary = id < vocabulary.size() && !piece.starts_with('<');
    if (is_ordinary && vocabulary.bytes(id) != spaces_restored(piece)) return false;
  }
  return true;
}

}  // namespace

std::unique_ptr<Tokenizer> load_source_of(const Json& file, const std::string& model_path,
                                          const TokenizerOptions& options) {
  std::vector<AddedToken> added;
  for (const Json& entry : field(file, "added_tokens")) added.push_back(read_added_token(entry));
  std::unique_ptr<Tokenizer> source = read_tokenizer_file(
      model_path, [&](std::string_view content) { return load_sentencepiece(content, options, added); });
  if (!has_same_ids(file.at("model").at("vocab"), source->vocabulary())) {
    fail("its SentencePiece model numbers the tokens differently; for that model's own ids give -t {}",
         model_path);
  }
  return source;
}

}  // namespace tessera

// From a path to the loader that fits it.
#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/input_file.h"
#include "base/utf8.h"
#include "tokenize/formats/files.h"
#include "tokenize/formats/formats.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

Declarations declarations_in(const fs::path& folder) {
  Declarations declared;
  for (const std::string_view name : kDeclarationFiles) {
    if (fs::exists(folder / name))
      read_tokenizer_file(folder / name, [&](std::string_view json) { declared.read(json); });
  }
  return declared;
}

void refuse_pattern(const std::string& pattern) {
  if (!pattern.empty())
    fail_usage("{} is for rank files, and this tokenizer has its own; leave it out", setting("pattern"));
}

// Returns read(content), whose errors name the file, as the builder's will.
template <class Read>
TokenizerSpec read_spec(const fs::path& path, Read read) {
  TokenizerSpec spec = read_tokenizer_file(path, read);
  spec.source = path;
  return spec;
}

// A protocol buffer that starts with a piece: field 1, its length, field 1 again, and the length of the text.
// Those bytes can spell blank lines too, but no text goes on with a control character below the tab.
bool is_sentencepiece_model(std::string_view bytes) {
  if (bytes.size() < 4 || bytes[0] != '\n' || bytes[2] != '\n') return false;
  return (bytes[1] != '\r' && bytes[1] != '\n') || static_cast<unsigned char>(bytes[3]) < '\t';
}

// By content, as Llama 3's tokenizer.model is a rank file.
TokenizerSpec read_file(const fs::path& path, const std::string& pattern) {
  // Other files in the folder speak of this one only if it has its usual name.
  const Declarations declared =
      path.filename() == kTokenizerJson ? declarations_in(path.parent_path()) : Declarations();
  return read_spec(path, [&](PaddedText content) {
    const std::string_view text = utf8::without_byte_order_mark(content);
    if (text.empty()) fail("the file is empty; download it again");
    if (text.starts_with("version https://git-lfs")) fail("only a Git LFS pointer; run git lfs pull");
    const bool is_sentencepiece = is_sentencepiece_model(text);
    const bool is_json =
        text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())).starts_with('{');
    if (!is_sentencepiece && !is_json) return read_rank_file(content, pattern);
    refuse_pattern(pattern);
    if (is_sentencepiece) return read_sentencepiece(content);
    TokenizerSpec spec = read_tokenizer_json(content);
    declared.apply_to(spec);
    return spec;
  });
}

std::optional<fs::path> only_model_file(const fs::path& folder) {
  std::vector<fs::path> found;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.extension() == kSentencePieceEnding || path.extension() == kRankFileEnding)
      found.push_back(path);
  }
  return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

TokenizerSpec read_folder(const fs::path& folder, const std::string& pattern) {
  const std::optional<fs::path> model = only_model_file(folder);
  if (fs::exists(folder / kTokenizerJson)) return read_file(folder / kTokenizerJson, pattern);
  for (const auto& [vocab, merges] : kVocabAndMerges) {
    if (!fs::exists(folder / vocab) && !fs::exists(folder / merges)) continue;
    refuse_pattern(pattern);
    const Declarations declared = declarations_in(folder);
    const MappedFile merges_file(folder / merges, kMaxSettingsBytes);
    return read_spec(folder / vocab, [&](PaddedText json) {
      TokenizerSpec spec = read_vocab_and_merges(json, merges_file.bytes());
      declared.apply_to(spec);
      if (declared.add_prefix_space)
        spec.pre_tokenizers = {step::PrefixSpace{}, step::split_by(Pattern::gpt2)};
      return spec;
    });
  }
  if (model) return read_file(*model, pattern);
  fail("{}: holds no tokenizer.json, vocab.json, encoder.json or single .model; give the tokenizer with {}",
       folder.native(), setting("tokenizer"));
}

}  // namespace

TokenizerSpec read_by_path(const std::string& path, const std::string& pattern) {
  return with_file_errors(
      [&] { return fs::is_directory(path) ? read_folder(path, pattern) : read_file(path, pattern); });
}

}  // namespace tessera

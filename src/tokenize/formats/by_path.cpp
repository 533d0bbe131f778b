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

void refuse_pattern(const TokenizerOptions& options) {
  if (!options.pattern.empty())
    fail_usage("--pattern is for rank files, and this tokenizer has its own; leave it out");
}

// A protocol buffer that starts with a piece: field 1, its length, field 1 again, and the length of the text.
// Those bytes can spell blank lines too, but no text goes on with a control character below the tab.
bool is_sentencepiece_model(std::string_view bytes) {
  if (bytes.size() < 4 || bytes[0] != '\n' || bytes[2] != '\n') return false;
  return (bytes[1] != '\r' && bytes[1] != '\n') || static_cast<unsigned char>(bytes[3]) < '\t';
}

// By content, as Llama 3's tokenizer.model is a rank file.
std::unique_ptr<Tokenizer> load_file(const fs::path& path, const TokenizerOptions& options,
                                     const std::string& source_model = "") {
  // Other files in the folder speak of this one only if it has its usual name.
  const Declarations declared =
      path.filename() == kTokenizerJson ? declarations_in(path.parent_path()) : Declarations();
  return read_tokenizer_file(path, [&](std::string_view content) {
    const std::string_view text = utf8::without_byte_order_mark(content);
    if (text.empty()) fail("the file is empty; download it again");
    if (text.starts_with("version https://git-lfs")) fail("only a Git LFS pointer; run git lfs pull");
    const bool is_sentencepiece = is_sentencepiece_model(text);
    const bool is_json =
        text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())).starts_with('{');
    if (!is_sentencepiece && !is_json) return load_rank_file(content, options);
    refuse_pattern(options);
    return is_sentencepiece ? load_sentencepiece(content, options)
                            : load_tokenizer_json(content, declared, options, source_model);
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

std::unique_ptr<Tokenizer> load_folder(const fs::path& folder, const TokenizerOptions& options) {
  const std::optional<fs::path> model = only_model_file(folder);
  if (fs::exists(folder / kTokenizerJson)) {
    const bool may_be_source = model && model->extension() == kSentencePieceEnding;
    return load_file(folder / kTokenizerJson, options, may_be_source ? model->native() : "");
  }
  for (const auto& [vocab, merges] : kVocabAndMerges) {
    if (!fs::exists(folder / vocab) && !fs::exists(folder / merges)) continue;
    refuse_pattern(options);
    const Declarations declared = declarations_in(folder);
    const MappedFile merges_file(folder / merges, kMaxSettingsBytes);
    return read_tokenizer_file(folder / vocab, [&](std::string_view json) {
      return load_vocab_and_merges(json, merges_file.bytes(), declared, options);
    });
  }
  if (model) return load_file(*model, options);
  fail("{}: holds no tokenizer.json, vocab.json, encoder.json or single .model; give the tokenizer with -t",
       folder.native());
}

}  // namespace

std::unique_ptr<Tokenizer> load_by_path(const std::string& path, const TokenizerOptions& options) {
  return with_file_errors(
      [&] { return fs::is_directory(path) ? load_folder(path, options) : load_file(path, options); });
}

}  // namespace tessera

// From a path to the loader that fits it.
#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/input_file.h"
#include "base/log.h"
#include "base/utf8.h"
#include "tokenize/formats/formats.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostFileBytes = std::size_t{256} << 20;

template <class Read>
auto read_file(const fs::path& path, Read read) {
  const MappedFile file(path);
  return with_place(file.name(), [&] {
    if (file.bytes().size() > kMostFileBytes)
      fail("over {} MiB, so no tokenizer; check the path", kMostFileBytes >> 20);
    return read(file.bytes());
  });
}

Declarations declarations_in(const fs::path& folder) {
  Declarations declared;
  for (const char* name : {"tokenizer_config.json", "special_tokens_map.json", "config.json"}) {
    if (fs::exists(folder / name))
      read_file(folder / name, [&](std::string_view json) { declared.read(json); });
  }
  return declared;
}

void refuse_pattern(const TokenizerOptions& options) {
  if (!options.pattern.empty())
    fail_usage("--pattern is for rank files, and this tokenizer has its own; leave it out");
}

// By content, as Llama 3's tokenizer.model is a rank file.
std::unique_ptr<Tokenizer> load_file(const fs::path& path, const TokenizerOptions& options) {
  // Other files in the folder speak of this one only if it has its usual name.
  const Declarations declared =
      path.filename() == "tokenizer.json" ? declarations_in(path.parent_path()) : Declarations();
  return read_file(path, [&](std::string_view content) {
    const std::string_view text = utf8::without_byte_order_mark(content);
    if (text.empty()) fail("the file is empty; download it again");
    if (text.starts_with("version https://git-lfs")) fail("only a Git LFS pointer; run git lfs pull");
    // A protocol buffer that starts with a piece: field 1, a length, and field 1 again.
    const bool is_sentencepiece =
        text.size() > 3 && text[0] == '\n' && text[2] == '\n' && text[1] != '\r' && text[1] != '\n';
    const bool is_json =
        text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())).starts_with('{');
    if (!is_sentencepiece && !is_json) return load_rank_file(content, options);
    refuse_pattern(options);
    return is_sentencepiece ? load_sentencepiece(content, options)
                            : load_tokenizer_json(content, declared, options);
  });
}

std::optional<fs::path> only_model_file(const fs::path& folder) {
  std::vector<fs::path> found;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.extension() == ".model" || path.extension() == ".tiktoken") found.push_back(path);
  }
  return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
}

// A SentencePiece model stands in for the tokenizer.json that was converted from it, unless that changed the
// ids.
std::unique_ptr<Tokenizer> load_json_or_its_source(const fs::path& json, const TokenizerOptions& options) {
  try {
    return load_file(json, options);
  } catch (const Error& refusal) {
    const std::optional<fs::path> model = only_model_file(json.parent_path());
    if (!model || model->extension() != ".model") throw;
    refuse_pattern(options);
    const std::vector<AddedToken> added = read_file(json, listed_added_tokens);
    auto source = read_file(
        *model, [&](std::string_view content) { return load_sentencepiece(content, options, added); });
    if (!read_file(
            json, [&](std::string_view text) { return has_sentencepiece_ids(text, source->vocabulary()); })) {
      fail("{}: its SentencePiece model numbers the tokens differently; for that model's own ids give -t {}",
           json.native(), model->native());
    }
    log::debug("using {}, since {}", model->native(), refusal.what());
    return source;
  }
}

std::unique_ptr<Tokenizer> load_folder(const fs::path& folder, const TokenizerOptions& options) {
  if (fs::exists(folder / "tokenizer.json"))
    return load_json_or_its_source(folder / "tokenizer.json", options);
  for (const auto& [vocab, merges] :
       {std::pair("vocab.json", "merges.txt"), std::pair("encoder.json", "vocab.bpe")}) {
    if (!fs::exists(folder / vocab) && !fs::exists(folder / merges)) continue;
    refuse_pattern(options);
    const Declarations declared = declarations_in(folder);
    const MappedFile merges_file(folder / merges);
    return read_file(folder / vocab, [&](std::string_view json) {
      return load_vocab_and_merges(json, merges_file.bytes(), declared, options);
    });
  }
  if (const std::optional<fs::path> model = only_model_file(folder)) return load_file(*model, options);
  fail("{}: holds no tokenizer.json, vocab.json, encoder.json or single .model; give the tokenizer with -t",
       folder.native());
}

}  // namespace

std::unique_ptr<Tokenizer> load_by_path(const std::string& path, const TokenizerOptions& options) {
  return fs::is_directory(path) ? load_folder(path, options) : load_file(path, options);
}

}  // namespace tessera

#include "tokenize/folder/by_path.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/input_file.h"
#include "base/utf8.h"
#include "tensor/gguf.h"
#include "tokenize/folder/declared_tokens.h"
#include "tokenize/folder/files.h"
#include "tokenize/formats/formats.h"

namespace tessera {
namespace {

namespace fs = std::filesystem;

struct VocabularyFile {
  VocabularyFormat format;
  TokenizerSpec spec;
};

void refuse_pattern(const ReadOptions& options) {
  if (!options.pattern.empty())
    fail_usage("{} is for rank files, and this tokenizer has its own; leave it out", setting("pattern"));
}

// A protocol buffer that starts with a piece: field 1, its length, field 1 again, and the length of the text.
// Those bytes can spell blank lines too, but no text goes on with a control character below the tab.
bool is_sentencepiece_model(std::string_view bytes) {
  if (bytes.size() < 4 || bytes[0] != '\n' || bytes[2] != '\n') return false;
  return (bytes[1] != '\r' && bytes[1] != '\n') || static_cast<unsigned char>(bytes[3]) < '\t';
}

// By content, as Llama 3's tokenizer.model is a rank file.
VocabularyFormat format_of(std::string_view content) {
  if (is_sentencepiece_model(content)) return VocabularyFormat::sentencepiece;
  if (!content.substr(std::min(content.find_first_not_of(" \t\r\n"), content.size())).starts_with('{'))
    return VocabularyFormat::ranks;
  return is_tekken(content) ? VocabularyFormat::tekken : VocabularyFormat::tokenizer_json;
}

// Returns read(content) with its errors, and the builder's, naming the file.
template <class Read>
VocabularyFile read_vocabulary(const fs::path& path, Read read) {
  VocabularyFile file = read_tokenizer_file(path, [&](PaddedText content) {
    const std::string_view text = utf8::without_byte_order_mark(content);
    if (text.empty()) fail("the file is empty; download it again");
    if (text.starts_with("version https://git-lfs")) fail("only a Git LFS pointer; run git lfs pull");
    return read(content.substr(content.size() - text.size(), text.size()));
  });
  file.spec.source = path;
  return file;
}

VocabularyFile read_by_content(const fs::path& path, const ReadOptions& options) {
  return read_vocabulary(path, [&](PaddedText content) -> VocabularyFile {
    const VocabularyFormat format = format_of(content);
    if (format == VocabularyFormat::ranks) return {format, read_rank_file(content, options.pattern)};
    refuse_pattern(options);
    if (format == VocabularyFormat::tekken) return {format, read_tekken(content)};
    if (format == VocabularyFormat::sentencepiece) return {format, read_sentencepiece(content)};
    return {format, read_tokenizer_json(content)};
  });
}

VocabularyFile read_word_pieces(const fs::path& path, const SideFiles& side) {
  const bool lowercase = side.do_lower_case.value_or(true);
  const step::BertNormalizer normalizer{.pad_chinese = side.tokenize_chinese_chars.value_or(true),
                                        .strip_accents = side.strip_accents.value_or(lowercase),
                                        .lowercase = lowercase};
  return read_vocabulary(path, [&](PaddedText content) {
    return VocabularyFile{VocabularyFormat::vocab_txt, read_vocab_txt(content, normalizer)};
  });
}

VocabularyFile read_pair(const fs::path& vocab, const fs::path& merges) {
  const MappedFile merges_file(merges, kMaxSettingsBytes);
  return read_vocabulary(vocab, [&](PaddedText json) {
    return VocabularyFile{VocabularyFormat::vocab_and_merges,
                          read_vocab_and_merges(json, merges_file.bytes())};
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

VocabularyFile read_vocabulary_in(const fs::path& folder, const SideFiles& side, const ReadOptions& options) {
  if (fs::exists(folder / kTokenizerJson)) return read_by_content(folder / kTokenizerJson, options);
  for (const auto& [vocab, merges] : kVocabAndMerges) {
    if (!fs::exists(folder / vocab) && !fs::exists(folder / merges)) continue;
    refuse_pattern(options);
    require_known_class(side, VocabularyFormat::vocab_and_merges);
    return read_pair(folder / vocab, folder / merges);
  }
  if (const std::optional<fs::path> model = only_model_file(folder)) return read_by_content(*model, options);
  if (fs::exists(folder / kTekkenJson)) return read_by_content(folder / kTekkenJson, options);
  if (!fs::exists(folder / kVocabTxt)) {
    fail(
        "{}: holds no tokenizer.json, vocab.json, encoder.json, vocab.txt, tekken.json or single .model; "
        "give the tokenizer with {}",
        folder.native(), setting("tokenizer"));
  }
  refuse_pattern(options);
  return read_word_pieces(folder / kVocabTxt, side);
}

TokenizerSpec read_folder(const fs::path& folder, const ReadOptions& options) {
  const SideFiles side = read_side_files(folder);
  auto [format, spec] = read_vocabulary_in(folder, side, options);
  const bool is_json = format == VocabularyFormat::tokenizer_json;
  const std::optional<TokenId> of_post_processor = is_json ? spec.bos : std::nullopt;
  if (!is_json && format != VocabularyFormat::vocab_txt) spec.named_bos = spec.bos;
  const ClassTokens of_class = apply_class(side, format, spec);
  add_folder_tokens(side, of_class, options.special, spec, options.log);
  // The model has seen the token that is really added, whichever one the folder calls its BOS.
  if (of_post_processor && of_class.start != ClassTokens::Start::bos) spec.bos = of_post_processor;
  return std::move(spec);
}

TokenizerSpec read_gguf_file(const fs::path& path, const ReadOptions& options) {
  refuse_pattern(options);
  const GgufFile file(path);
  TokenizerSpec spec = with_place(file.name(), [&] { return read_gguf_tokenizer(file); });
  spec.source = path;
  return spec;
}

}  // namespace

TokenizerSpec read_by_path(const std::string& path, const ReadOptions& options) {
  return with_file_errors([&] {
    if (const std::optional<fs::path> folder = folder_of_tokenizer(path))
      return read_folder(*folder, options);
    TokenizerSpec spec =
        is_gguf_file(path) ? read_gguf_file(path, options) : read_by_content(path, options).spec;
    spec.named_bos = spec.bos;
    return spec;
  });
}

}  // namespace tessera

// The names of the files in a tokenizer's folder, and reading one.
#pragma once

#include <cerrno>
#include <filesystem>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/input_file.h"

namespace tessera {

constexpr std::string_view kTokenizerJson = "tokenizer.json";
constexpr std::string_view kTekkenJson = "tekken.json";
constexpr std::string_view kVocabTxt = "vocab.txt";
constexpr std::string_view kSentencePieceEnding = ".model";
constexpr std::string_view kRankFileEnding = ".tiktoken";

struct VocabAndMerges {
  std::string_view vocab, merges;
};
constexpr VocabAndMerges kVocabAndMerges[] = {{"vocab.json", "merges.txt"}, {"encoder.json", "vocab.bpe"}};

// The folder whose side files apply. They speak of a single file only if it is the folder's tokenizer.json.
std::optional<std::filesystem::path> folder_of_tokenizer(const std::filesystem::path& path);

// Returns read(content), with the file's name before any error.
template <class Read>
auto read_tokenizer_file(const std::filesystem::path& path, Read read) {
  const MappedFile file(path, kMaxSettingsBytes);
  return with_place(file.name(), [&] { return read(file.bytes()); });
}

// Returns work(), with the exceptions of std::filesystem turned into our errors.
template <class Work>
auto with_file_errors(Work work) {
  try {
    return work();
  } catch (const std::filesystem::filesystem_error& error) {
    errno = error.code().value();
    fail_errno(error.path1().native(), "open");
  }
}

}  // namespace tessera

#include "token_files/source_chain.h"

#include <filesystem>

#include "base/error.h"
#include "base/output_path.h"

namespace tessera {

SourceChain::SourceChain(const TokenInputOptions& options, const Vocabulary& vocabulary, Log& log)
    : vocabulary_(vocabulary),
      log_(log),
      inputs_(find_token_inputs(options, log)),
      layouts_(inputs_.size()),
      origin_(first_origin(inputs_)),
      has_seen_kept_(options.keep.size()),
      setup_{options, {vocabulary, options}, {}, has_seen_kept_} {
  for (const TokenInput& input : inputs_) paths_.push_back(input.path);
}

std::uint64_t SourceChain::stored_bytes() const {
  std::uint64_t total = 0;
  for (const TokenInput& input : inputs_) {
    for (const std::string& path : input.pieces.empty() ? std::vector{input.path} : input.pieces) {
      std::error_code unknown;
      const std::uintmax_t size = std::filesystem::file_size(path, unknown);
      if (!unknown) total += size;
    }
  }
  return total;
}

void SourceChain::open_file() {
  TokenInput& input = inputs_[file_];
  if (input.manifest && !input.matches_manifest()) {
    if (path_exists(input.path))
      log_.warn("{}: not used, as {} has changed since it was written", input.manifest->path, input.path);
    input.manifest.reset();
  }
  OpenedTokens opened = open_token_file(input, setup_);
  TokenFileLayout& layout = layouts_[file_] = opened.source->layout();
  if (opened.origin) {
    check_vocabulary(*opened.origin);
    layout.bos_eos = opened.origin->bos_eos;
  }
  if (input.manifest && !layout.has_borders && input.manifest->files.size() == 1 &&
      !input.manifest->row_length)
    layout.documents = input.manifest->documents;
  const bool is_cut = input.manifest && layout.has_borders && input.listed().ends_within_document &&
                      file_ + 1 != inputs_.size() && inputs_[file_ + 1].manifest == input.manifest &&
                      inputs_[file_ + 1].number == input.number + 1;
  // One fragment may hold ids from both sides of a cut.
  if (input.path == "-" || is_cut || cut_at_) layout.stored.reset();
  cut_at_ = layout.cut_at = is_cut ? input.manifest->file_tokens : std::nullopt;
  source_ = std::move(opened.source);
}

// A vocabulary with no ordinary tokens stands for a missing tokenizer. The files must still agree.
void SourceChain::check_vocabulary(const TokenOrigin& origin) {
  if (!origin.fingerprint) return;
  if (!fingerprint_) fingerprint_ = vocabulary_fingerprint(vocabulary_);
  if (fingerprint_ == 0U) fingerprint_ = origin.fingerprint;
  if (fingerprint_ == origin.fingerprint) return;
  fail(
      "{}: it was made with the tokenizer {}, and the vocabulary in use differs from that one's; use that "
      "tokenizer, or encode the text again",
      input_name(paths_[file_]), origin.tokenizer.name);
}

void SourceChain::next_file() {
  source_.reset();
  tokens_in_file_ = 0;
  if (++file_ != inputs_.size() || !has_documents_) return;
  for (std::size_t i = 0; i < has_seen_kept_.size(); ++i) {
    if (!has_seen_kept_[i])
      fail("no record has the field \"{}\"; check {}", setup_.options.keep[i], setting("keep"));
  }
}

}  // namespace tessera

// Reading token files of every format as a stream.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/progress.h"
#include "corpus/labels.h"
#include "corpus/token_batch.h"
#include "records/data_files.h"
#include "token_files/token_format.h"
#include "token_files/token_origin.h"

namespace tessera {

// How -100, the label that losses ignore, appears among ids.
constexpr TokenId kIgnoredId = static_cast<TokenId>(kIgnoredLabel);

// What a reader does with `labels` and masks. Padding is dropped, and packed rows are split, in any case.
enum class LabelUse : std::uint8_t {
  follow,  // labels that are no mask are an error, unless they are kept
  show,    // labels that are no mask become a kept field: "labels" if each token has one, else "label"
  drop,    // no mask and no error, but the last token that shifted labels name still joins its document
  ignore,  // they are not read
};

constexpr bool reads_masks(LabelUse use) { return use == LabelUse::follow || use == LabelUse::show; }

struct TokenInputOptions {
  std::vector<std::string> paths;     // none, or "-", is standard input
  std::optional<TokenFormat> format;  // by default, found from the content and the name
  std::optional<TokenDtype>
      dtype;  // of `bin` with no manifest; by default the narrowest that holds the vocabulary

  std::optional<TokenDtype> likely_dtype;  // replaces that default, which a file's look can still refute

  FileChoice choice;               // among the files of a folder
  bool is_one_of_several = false;  // sources that share `choice`, so it may be meant for another
  LabelUse labels = LabelUse::follow;
  std::vector<std::string> keep;  // fields for TokenBatch::kept; a packed row is then an error
  bool borders_from_manifest = true;

  // Ids that are let through although the vocabulary lacks them.
  bool allow_ignored = false;
  bool allow_unknown = false;          // any other 32-bit id
  std::optional<std::int64_t> pad_id;  // arrives as static_cast<TokenId>(*pad_id)

  bool skips_special = false;  // the caller will, so none of them begins a text

  // For messages: the setting() that gives `format`, and what else the user can do about an unknown id, or
  // about labels that are no mask.
  std::string format_setting = "ids_format";
  std::string unknown_id_hint;
  std::string other_labels_hint = "remove that field";

  std::uint64_t batch_tokens = 32 << 10;

  // The files that are read, with their indexes, manifests and masks, which no output may replace.
  std::vector<std::string> files() const;
};

struct TokenFileLayout {
  // Ids that lie end to end in a regular file, so that any of them can be read again by position.
  struct StoredIds {
    std::string path;
    std::uint64_t offset;
    TokenDtype dtype;
  };

  bool has_borders = true;  // whether it or its manifest says where documents end; if not, it is read as one
  std::optional<StoredIds> stored;
  std::optional<std::uint64_t> cut_at;     // its tokens, if its last document goes on in the next file
  std::optional<std::uint64_t> documents;  // as the manifest of one file without borders counts them
  BosEos bos_eos;                          // those that it says its documents have
};

// The tokenizer for these files: the one that `tokenizer` names, else the one that they name, which is then
// written into `tokenizer`, else GPT-2's.
std::unique_ptr<Tokenizer> load_tokenizer_for(const TokenInputOptions& input, TokenizerOptions& tokenizer,
                                              Log& log);

// A file that was made with another vocabulary is an error. So is an id that the vocabulary lacks, which
// names its file, document and position.
class TokenReader {
 public:
  TokenReader(const TokenInputOptions& options, const Vocabulary& vocabulary, Log& log = Log::silent());
  ~TokenReader();

  // What a fragment's `file` refers to: each file of ids, once.
  const std::vector<std::string>& paths() const;

  // What a writer of these ids is given: what the first file that says so was made with. If none does, it
  // names `tokenizer` if the user chose one, and has no BOS or EOS.
  TokenOrigin origin(const TokenizerOptions& tokenizer) const;

  // Known for the files that fragments have come from.
  const TokenFileLayout& layout(std::uint32_t file) const;

  // Passes over tokens before the first read, unread where the format allows. Returns how many there were.
  std::uint64_t skip(std::uint64_t tokens);

  // Replaces `batch` with the next fragments. Returns false at the end.
  bool read(TokenBatch& batch);

  // Replaces `ids` with the next whole document. Returns false at the end. Not to be mixed with read().
  bool read_document(std::vector<TokenId>& ids);

  // Hands every batch to `consumer`, on all threads. Starts and finishes `progress`.
  void read_all(ThreadPool& pool, Progress& progress, const BatchConsumer& consumer);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tessera

// Writes token batches in any format, to one file or to numbered ones. The bytes depend only on the ids and
// on where documents end, never on how they were batched.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/outputs.h"
#include "corpus/labels.h"
#include "corpus/token_batch.h"
#include "token_files/token_format.h"
#include "token_files/token_origin.h"
#include "token_files/token_render.h"

namespace tessera {

class TokenFile;

struct TokenOutputOptions {
  std::string path;                   // empty, or "-", is standard output
  std::optional<TokenFormat> format;  // by default, from the extension
  std::optional<TokenDtype> dtype;
  bool offsets = false;
  std::optional<std::uint64_t> file_tokens;
  bool force = false;
  std::optional<std::uint64_t> row_length;  // promises that every document has this many tokens
  std::vector<std::string> kept_names;      // of the batches' kept fields, which `jsonl` and `parquet` store

  std::string mask_path;                     // a byte for each token: 1 if it is trained
  std::string mask_setting = "mask_output";  // what messages call that
  TrainOn train_on = TrainOn::assistant;     // `all` drops the masks
  bool packed = false;                       // the batches hold rows, with `seq_lengths`
};

struct WrittenTokens {
  struct File {
    const OutputFile* output;
    bool ends_within_document = false;
  };
  TokenEncoding encoding;
  std::optional<std::uint64_t> file_tokens;
  std::vector<File> files;
};

class TokenWriter {
 public:
  // Refuses whatever can be refused before there is data. `slots` is
  // pipeline_slots(), or 1 for a caller that has no pipeline.
  TokenWriter(Outputs& outputs, const TokenOutputOptions& options, const TokenOrigin& origin,
              std::size_t slots);
  ~TokenWriter();

  TokenFormat format() const { return encoding_.format; }

  // `jsonl` and `parquet` have labels for all documents or for none, and the first batch decides. A caller
  // who knows that labels will come later says so before that batch.
  void expect_labels() { has_labels_ = true; }

  // As in BatchConsumer: each batch is rendered on any thread, then written in order.
  void render(const TokenBatch& batch, std::size_t slot);
  void write(const TokenBatch& batch, std::size_t slot);

  // Completes the files, which the caller then commits. Returns them; none for standard output.
  WrittenTokens finish(Log& log);

 private:
  std::string path_of_file(std::size_t number) const;
  void open_next_file();
  void write_to_file(const TokenBatch& batch, std::span<const Fragment> fragments,
                     const RenderedTokens& rendered);
  void write_across_files(const TokenBatch& batch, std::uint64_t limit, RenderedTokens& rendered);

  Outputs& outputs_;
  TokenOutputOptions options_;
  TokenEncoding encoding_;
  bool has_labels_ = false;
  std::vector<RenderedTokens> rendered_;
  std::vector<std::unique_ptr<TokenFile>> files_;
  std::string kept_;                       // of the document that is open
  std::vector<bool> cut_within_document_;  // for each file but the last
};

}  // namespace tessera

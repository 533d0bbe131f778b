// Writes token batches in any format, to one file or to numbered ones, with their masks and their manifest.
// The bytes depend only on the documents, never on how they were batched.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/outputs.h"
#include "corpus/labels.h"
#include "corpus/token_batch.h"
#include "token_files/manifest.h"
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
  TrainOn train_on = TrainOn::assistant;     // `all` trains every token, whatever the masks say
  bool packed = false;                       // the batches hold rows, with `seq_lengths`

  // Whether the manifest lists the lengths of documents that have no labels, if no BOS or EOS marks them.
  bool lists_lengths = true;

  bool expects_labels = false;  // as expect_labels() says
  // Makes the files a shard's part, which has a manifest in every format.
  std::optional<shards::PartLabel> part;

  TokenFormat chosen_format() const { return format.value_or(format_of_path(path)); }
};

// Documents with labels have followed some that were written without. It is thrown only where the run can
// start over, which it must then do with `expects_labels`.
class LateLabels : public std::exception {};

class TokenWriter {
 public:
  // Refuses whatever can be refused before there is data. `slots` is pipeline_slots(), or 1 for a caller that
  // has no pipeline.
  TokenWriter(Outputs& outputs, const TokenOutputOptions& options, const TokenOrigin& origin,
              std::size_t slots);
  ~TokenWriter();

  TokenFormat format() const { return encoding_.format; }
  bool holds_labels() const { return encoding_.with_mask || tessera::holds_labels(format()); }

  // `jsonl` and `parquet` have labels for all documents or for none, and the first batch decides. A caller
  // who knows that labels will come later says so before that batch.
  void expect_labels();

  // Fails if the output would lose a mask that leaves out more than its document's first token. write()
  // checks documents in this way, but not rows.
  void check_mask(const TokenBatch& batch, const Fragment& fragment) const;

  // As in BatchConsumer: each batch is rendered on any thread, then written in order.
  void render(const TokenBatch& batch, std::size_t slot);
  void write(const TokenBatch& batch, std::size_t slot);

  // What the documents turned out to have around them, in place of what `origin` said.
  void set_bos_eos(const BosEos& bos_eos) { manifest_.origin.bos_eos = bos_eos; }

  // What only the caller knows of a part, or of files whose borders were not read.
  void set_totals(const Totals& totals, std::optional<ListedFile> rows = std::nullopt);

  // Completes the files, which the caller then commits.
  void finish(Log& log);

 private:
  struct Slot;

  void open_next_file();
  void close_file(bool ends_within_document);
  void follow_documents(const TokenBatch& batch, const Slot& slot);
  void write_across_files(const TokenBatch& batch, std::uint64_t limit, RenderedTokens& rendered);
  Borders choose_borders() const;

  Outputs& outputs_;
  TokenOutputOptions options_;
  TokenEncoding encoding_;
  const TokenEncoding first_encoding_;     // for render(), which must not read what write() changes
  std::atomic<bool> with_labels_ = false;  // as in `encoding_`, for the same reason
  std::vector<Slot> slots_;
  Manifest manifest_;
  OutputFile* manifest_file_ = nullptr;
  std::unique_ptr<TokenFile> file_;
  bool has_begun_ = false;
  bool has_seen_labels_ = false;
  std::uint64_t lengths_room_ = 0;

  // The documents can be found by their BOS or EOS if each has it in its place, and nowhere else.
  const BosEos markers_;
  bool are_markers_in_place_ = true;
  std::uint64_t marker_count_ = 0;
  TokenId last_id_ = 0;
};

}  // namespace tessera

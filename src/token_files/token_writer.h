// Writes token batches in any format, to one file or to numbered ones. The bytes depend only on the ids and
// on where documents end, never on how they were batched.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "corpus/token_batch.h"
#include "token_files/token_format.h"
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
};

struct WrittenTokens {
  struct File {
    std::string path;
    bool ends_within_document = false;
  };
  TokenEncoding encoding;
  std::optional<std::uint64_t> file_tokens;
  std::vector<File> files;
};

class TokenWriter {
 public:
  // Refuses whatever can be refused before there is data, such as overwriting one of `inputs`. `slots` is
  // pipeline_slots(), or 1 for a caller that has no pipeline.
  TokenWriter(const TokenOutputOptions& options, std::size_t vocabulary_size,
              std::span<const std::string> inputs, std::size_t slots);
  ~TokenWriter();

  TokenFormat format() const { return encoding_.format; }

  // As in BatchConsumer: each batch is rendered on any thread, then written in order.
  void render(const TokenBatch& batch, std::size_t slot);
  void write(const TokenBatch& batch, std::size_t slot);

  // Gives all files their names, and returns them; none for standard output. Without it nothing is left
  // behind.
  WrittenTokens commit();

 private:
  std::string path_of_file(std::size_t number) const;
  void write_across_files(const TokenBatch& batch, std::uint64_t limit, RenderedTokens& rendered);

  TokenOutputOptions options_;
  TokenEncoding encoding_;
  std::vector<RenderedTokens> rendered_;
  std::vector<std::unique_ptr<TokenFile>> files_;
  std::vector<bool> cut_within_document_;  // for each file but the last
  std::vector<std::string> stale_paths_;   // numbered files of an earlier run
};

}  // namespace tessera

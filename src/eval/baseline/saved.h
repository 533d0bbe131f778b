// A saved baseline: a model's head as it was stored, and the hidden state of each scored token in f32. The
// logits follow from those without loss. Numbers are little-endian, and hashes are XXH3.
//
//   header     SavedHeader
//   head       its rows, in the checkpoint's type, or in f32 if its scales lie apart
//   tokenizer  a u32 hash of each token's text, or 0 for a special token
//   sequences  for each, three u64: a hash of its ids and of which are scored, its count of scored tokens,
//   and a
//              checksum. Then a hidden state for each of those tokens
//   end        "BASEENDS"
#pragma once

#include "base/output_file.h"
#include "eval/baseline/baseline.h"

namespace tessera::eval {

// The file's first bytes, as they lie in memory.
struct SavedHeader {
  char magic[8] = {};
  std::uint64_t version = 0;  // the versions differ only in their WindowRules
  RunOptions options;
  char head_type[8] = {};  // its name, padded with zeros
  std::uint64_t head_rows = 0;
  std::uint64_t width = 0;
  std::uint64_t token_hashes = 0;
  std::uint64_t bos = 0;  // 1 more than the model's usual BOS token, or 0
  std::uint32_t adds_bos = 0;
  float softcap = 0;
  std::uint64_t checksum = 0;  // of the members above, the head and the token hashes

  std::uint64_t checksum_with(std::string_view head, std::string_view hashes) const;
};

// By its first bytes. Fails on a file that is no GGUF model either.
bool is_saved_baseline(const std::string& path);

// Checks all but the sequences, each of which is checked when it is read.
std::unique_ptr<Baseline> open_saved_baseline(const std::string& path);

class BaselineWriter {
 public:
  BaselineWriter(OutputFile& file, const Profile& model, const RunOptions& options, WindowRules rules);

  void add(const Sequence& sequence);

  // The hidden state of each target that was added since the last call.
  void write(const MatrixView& states);

  // Without this call the file counts as cut short.
  void finish();

 private:
  struct Waiting {
    std::uint64_t key;
    std::uint64_t rows;
  };

  OutputFile& file_;
  std::vector<Waiting> waiting_;
};

}  // namespace tessera::eval

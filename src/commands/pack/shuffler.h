// A uniform shuffle of more documents than memory holds.
//
// Each document gets a random key that depends only on the seed and its number, and the documents are sorted by
// key with an external merge sort. Sorted runs go to a temporary file, and are read back side by side in large
// blocks. Fetching each document from the input instead would cost a seek apiece once it outgrows the page cache.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "corpus/token_batch.h"
#include "streams/temporary_file.h"
#include "token_files/token_format.h"

namespace tessera {

class Shuffler {
 public:
  // `dtype` must hold every id. The temporary file lies beside `output`, where there must be room for a corpus anyway.
  Shuffler(std::uint64_t seed, TokenDtype dtype, std::uint64_t min_run_bytes, const std::string& output);

  void add(const TokenBatch& batch, std::span<const Fragment> fragments);

  // Hands over all documents in their new order. Fragments keep the `document` that they came with.
  void drain(const Context& context, const std::function<void(const TokenBatch&)>& deliver);

 private:
  // What is remembered of a fragment. Those of a long document may lie in several runs.
  struct Entry {
    std::uint64_t document;
    std::uint32_t tokens;
    bool ends_document;
  };

  struct Run {
    Buffer<Entry> entries;  // in order of key
    std::size_t next_entry = 0;
    std::uint64_t offset = 0;  // in the file, of the next entry's ids
    std::uint64_t end = 0;
    Buffer<char> block;
    std::string_view ahead;  // the bytes from `offset` on that `block` holds
  };

  std::uint64_t key_of(const Entry& entry) const;
  void finish_run(bool is_last);
  void take_entry(Run& run, TokenBatch& batch);

  std::uint64_t seed_;
  TokenDtype dtype_;
  std::uint64_t run_bytes_;
  TemporaryFile file_;
  std::uint64_t file_size_ = 0;
  std::uint64_t tokens_ = 0;
  std::vector<Run> runs_;

  // The run that is being filled.
  Buffer<char> ids_;
  Buffer<Entry> entries_;
};

}  // namespace tessera

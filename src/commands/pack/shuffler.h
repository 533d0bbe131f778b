// A uniform shuffle of any number of documents.
//
// Each document gets a random key that depends only on the seed and its number, and a merge sort orders them
// by key. Only a small entry for each is kept in memory. The ids are read again in one of two ways:
//
// - From the input itself, where that is a binary file that fits in the page cache.
// - Otherwise from a temporary file, which gets them in sorted runs. Those are read side by side in large
//   blocks, because fetching each document from a disk would cost a seek apiece.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/input_file.h"
#include "base/temporary_file.h"
#include "token_files/token_reader.h"

namespace tessera {

// Neither changes the result.
struct ShuffleMemory {
  std::uint64_t min_run_bytes = 16 << 20;
  std::optional<std::uint64_t>
      cache_bytes;  // of input that may be mapped; by default a third of the free memory
};

class Shuffler {
 public:
  // `dtype` must hold every id. The temporary file lies beside `output`.
  Shuffler(const TokenReader& reader, std::uint64_t seed, TokenDtype dtype, const ShuffleMemory& memory,
           const std::string& output);

  // The fragments must cover all of the reader's ids, in order.
  void add(std::span<const TokenId> ids, const Fragment& fragment);

  // Hands over all fragments in their new order, each with the `document` that it came with.
  using Deliver =
      std::function<void(std::span<const TokenId> ids, std::uint64_t document, bool ends_document)>;
  void drain(const Context& context, const Deliver& deliver);

 private:
  // What is remembered of a fragment. Those of a long document may lie in several runs.
  struct Entry {
    std::uint64_t key;
    std::uint64_t document;
    std::uint64_t offset;  // of its ids, in bytes
    std::uint32_t tokens;
    bool ends_document;
  };

  struct Run {
    std::shared_ptr<MappedFile> input;  // null if the ids are in the temporary file
    TokenDtype dtype;
    std::vector<Entry> entries;  // in order of key
    std::size_t next_entry = 0;
    Buffer<char> block;  // what was last read of the temporary file
    std::uint64_t block_offset = 0;
    std::uint64_t end = 0;  // of the run in that file
  };

  // The next entries in order of key, with their ids as they are stored.
  struct alignas(128) Merged {
    struct Source {
      const Run* run;
      const Entry* entry;
      std::size_t start;  // in `bytes`
    };
    std::vector<Source> sources;
    Buffer<char> bytes;
  };

  void begin_file(std::uint32_t file);
  void finish_run(bool is_last);
  void store_ids(Run& run, bool is_last);
  std::string_view ids_in_temporary(const Entry& entry, Run& run);
  void take_entry(Run& run, Merged& merged);

  const TokenReader& reader_;
  std::uint64_t seed_;
  TokenDtype dtype_;
  std::uint64_t run_bytes_;
  std::uint64_t cache_left_;
  std::size_t mapped_inputs_ = 0;
  TemporaryFile temporary_;
  std::uint64_t temporary_size_ = 0;
  std::uint64_t tokens_ = 0;
  std::vector<Run> runs_;

  // The run that is being filled. Its ids stay in `input_` if that is set, and otherwise are copied to
  // `ids_`.
  std::optional<std::uint32_t> file_;
  std::shared_ptr<MappedFile> input_;
  TokenDtype input_dtype_ = TokenDtype::u16;
  std::uint64_t input_offset_ = 0;
  Buffer<char> ids_;
  std::vector<Entry> entries_;
};

}  // namespace tessera

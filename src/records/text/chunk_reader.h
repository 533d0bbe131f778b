// Reads a corpus in chunks of about equal size, with no regard for where documents end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "records/corpus.h"
#include "records/text/chunk.h"
#include "streams/byte_stream.h"
#include "streams/text_stream.h"

namespace tessera {

class ChunkReader {
 public:
  ChunkReader(const Corpus& corpus, Progress& progress, const std::atomic<bool>* cancelled = nullptr)
      : corpus_(corpus), watchers_{&progress, cancelled} {}

  bool at_end() const { return next_file_ == corpus_.files().size(); }
  bool is_in_stream() const { return stream_ != nullptr; }

  // Decides what the next chunk is. It reads only what cannot be read by position: pipes and archives.
  void take(Chunk& chunk);

  // Reads the rest. Any number of threads may call it.
  void load(Chunk& chunk) const;

 private:
  std::optional<std::uint64_t> size_if_small(const CorpusFile& file) const;
  bool take_small_files(Chunk& chunk);
  void open_large_file();
  void take_range(Chunk& chunk, Section& section);
  void take_from_stream(Chunk& chunk, Section& section);
  void load_small_file(Chunk& chunk, Section& section) const;
  TextStream open(const CorpusFile& file, std::shared_ptr<InputFile> opened) const;

  const Corpus& corpus_;
  ReadWatchers watchers_;
  std::uint32_t next_file_ = 0;

  // The large file that is being read, through one of the first two.
  std::shared_ptr<InputFile> by_position_;
  std::unique_ptr<ByteStream> stream_;
  std::uint64_t offset_ = 0;
  std::uint64_t end_ = 0;
  std::size_t read_ahead_ = 0;  // bytes that the progress bar has been told of already
};

}  // namespace tessera

// Sharding a corpus among runs that know nothing of each other: each takes a contiguous part of the files,
// balanced by stored bytes.
#include "records/format_reader.h"

namespace tessera {
namespace {

// The file, and the offset in it, at which a shard begins that should begin `position` bytes into the corpus.
std::pair<std::size_t, std::uint64_t> shard_start(const Corpus& corpus, std::uint64_t position) {
  const std::vector<CorpusFile>& files = corpus.files();
  for (std::size_t i = 0; i < files.size(); ++i) {
    const std::uint64_t size = files[i].size.value_or(0);
    if (position < size) {
      const std::uint64_t offset =
          position == 0 ? 0 : format_of(files[i]).shard_start(corpus, files[i], position);
      return {i + (offset == size), offset % size};
    }
    position -= size;
  }
  return {files.size(), 0};
}

}  // namespace

void Corpus::keep_shard() {
  for (const CorpusFile& file : files_) {
    if (!file.size) fail_usage("{}: a pipe cannot be divided among shards; name files", file.name);
  }
  const Shard shard = options_.shard;
  const auto end = shard_start(*this, shard.end(stored_bytes()));
  const auto begin = shard.index == 0 ? decltype(end)() : shard_start(*this, shard.begin(stored_bytes()));
  if (begin == end) return files_.clear();
  files_ = std::vector(files_.begin() + begin.first, files_.begin() + end.first + (end.second != 0));
  files_.front().begin = begin.second;
  if (end.second != 0) files_.back().end = end.second;
}

}  // namespace tessera

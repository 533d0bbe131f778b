#include "records/text/chunk_reader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "streams/unpack.h"
#include "tokenize/tokenizer.h"

namespace tessera {
namespace {

// Left free before a chunk's bytes, for the end of the chunk before. Mostly it is never touched.
constexpr std::size_t kHeadroom = 128 << 10;

// Opening a file takes as long as tokenizing this much.
constexpr std::uint64_t kFileCostBytes = 2048;

}  // namespace

void ChunkReader::take(Chunk& chunk) {
  chunk.sections.clear();
  chunk.bytes.clear();
  chunk.failure = nullptr;
  const bool starts_file = !by_position_ && !stream_;
  chunk.has_small_files = starts_file && take_small_files(chunk);
  if (chunk.has_small_files) return;

  if (starts_file) open_large_file();
  chunk.bytes.resize(kHeadroom + corpus_.options().chunk_bytes);
  Section section{.file = next_file_, .begin = kHeadroom, .end = kHeadroom, .offset = offset_};
  section.starts_file = starts_file;
  if (by_position_) {
    take_range(chunk, section);
  } else {
    take_from_stream(chunk, section);
  }
  offset_ += section.end - section.begin;
  chunk.bytes.resize(section.end);
  chunk.sections.push_back(section);
  if (!section.ends_file) return;
  by_position_.reset();
  stream_.reset();
  ++next_file_;
}

std::optional<std::uint64_t> ChunkReader::size_if_small(const CorpusFile& file) const {
  const std::uint64_t most = corpus_.options().chunk_bytes;
  if (corpus_.files().size() == 1 || !file.size || *file.size > most || file.path == "-") return std::nullopt;
  if (!has_compressed_name(file.path)) return file.size;
  const std::optional<std::uint64_t> size = declared_unpacked_size(InputFile(file.path));
  return size && *size <= 8 * most ? size : std::nullopt;
}

bool ChunkReader::take_small_files(Chunk& chunk) {
  for (std::uint64_t cost = 0; cost < corpus_.options().chunk_bytes && !at_end(); ++next_file_) {
    const std::optional<std::uint64_t> size = size_if_small(corpus_.files()[next_file_]);
    if (!size) break;
    cost += *size + kFileCostBytes;
    chunk.sections.push_back({.file = next_file_});
  }
  return !chunk.sections.empty();
}

TextStream ChunkReader::open(const CorpusFile& file, std::shared_ptr<InputFile> opened) const {
  auto stored = std::make_unique<FileStream>(std::move(opened), watchers_, file.begin, file.end);
  return file.begin == 0 ? open_text(std::move(stored), corpus_.options()) : TextStream{std::move(stored)};
}

void ChunkReader::open_large_file() {
  const CorpusFile& file = corpus_.files()[next_file_];
  if (const std::optional<std::string>& text = corpus_.options().text) {
    stream_ = std::make_unique<MemoryStream>(file.name, *text);
    return;
  }
  const auto opened = std::make_shared<InputFile>(file.path);
  TextStream text = open(file, opened);
  offset_ = file.begin + text.mark_bytes;
  if (const std::optional<std::uint64_t> size = opened->size(); size && text.is_verbatim) {
    by_position_ = opened;
    end_ = file.end.value_or(*size);
    read_ahead_ = text.bytes->buffered().size();
  } else {
    stream_ = std::move(text.bytes);
  }
}

void ChunkReader::take_range(Chunk& chunk, Section& section) {
  const std::size_t size = std::min(corpus_.options().chunk_bytes, end_ - offset_);
  section.end += size;
  section.ends_file = offset_ + size == end_;
  chunk.large_file = by_position_;
  const std::size_t told = std::min(size, read_ahead_);
  read_ahead_ -= told;
  watchers_.progress->advance(size - told);
}

void ChunkReader::take_from_stream(Chunk& chunk, Section& section) {
  std::optional<Deadline> deadline;
  section.ends_file = false;
  while (section.end < chunk.bytes.size() && !section.ends_file) {
    if (deadline && stream_->buffered().empty() && stream_->stalls(*deadline)) return;
    const std::size_t count = stream_->read_some({chunk.bytes.data() + section.end, chunk.bytes.end()});
    section.end += count;
    section.ends_file = count == 0;
    if (!deadline) deadline = patience_deadline();
  }
}

void ChunkReader::load(Chunk& chunk) const {
  if (const std::shared_ptr<InputFile> file = std::exchange(chunk.large_file, nullptr)) {
    const Section& section = chunk.sections.front();
    file->read_at(section.offset, {chunk.bytes.data() + section.begin, chunk.bytes.end()});
  }
  for (std::size_t i = 0; chunk.has_small_files && i < chunk.sections.size(); ++i) {
    try {
      load_small_file(chunk, chunk.sections[i]);
    } catch (const Error&) {
      chunk.failure = std::current_exception();
      chunk.sections.resize(i);
    }
  }
}

void ChunkReader::load_small_file(Chunk& chunk, Section& section) const {
  constexpr std::size_t kStep = 64 << 10;
  const CorpusFile& file = corpus_.files()[section.file];
  const TextStream text = open(file, std::make_shared<InputFile>(file.path));
  section.offset = file.begin + text.mark_bytes;
  section.begin = chunk.bytes.size();
  while (const std::size_t count = text.bytes->read_some({chunk.bytes.room(kStep), kStep})) {
    chunk.bytes.resize(chunk.bytes.size() + count);
    if (chunk.bytes.size() > kMaxUncutBytes) {
      fail("{}: unpacks to far more than its name or header says; unpack it, or read it alone", file.name);
    }
  }
  section.end = chunk.bytes.size();
}

}  // namespace tessera

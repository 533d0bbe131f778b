// Text files, read in chunks of about equal size with no regard for where documents end.
#include <algorithm>
#include <utility>

#include "records/text/chunk.h"
#include "records/text/delimiter.h"
#include "streams/text_stream.h"
#include "streams/unpack.h"

namespace tessera {
namespace {

// Left free before a chunk's bytes, for the end of the chunk before. Mostly it is never touched.
constexpr std::size_t kHeadroom = 128 << 10;

// Opening a file takes as long as tokenizing this much.
constexpr std::uint64_t kFileCostBytes = 2048;

TextStream text_of(std::unique_ptr<ByteStream> stored, const InputOptions& options) {
  if (options.binary) return {std::move(stored)};
  return open_text(std::move(stored), options.invalid_utf8 == InvalidUtf8::error);
}

class TextReader final : public FormatReader {
 public:
  explicit TextReader(const ReaderSetup& setup)
      : setup_(setup), chunks_(setup.slots), parsers_(setup.workers), joiner_(setup) {}

  // This reads only what cannot be read by position: pipes and archives.
  Pipeline::Taken take(std::size_t slot, std::uint32_t& file) override {
    Chunk& chunk = chunks_[slot];
    chunk.sections.clear();
    chunk.bytes.clear();
    chunk.failure = nullptr;
    const bool starts_file = !by_position_ && !stream_;
    chunk.has_small_files = starts_file && take_small_files(chunk, file);
    if (chunk.has_small_files) return Pipeline::Taken::item;

    if (starts_file) open_large_file(corpus_.files()[file]);
    chunk.bytes.resize(kHeadroom + corpus_.options().chunk_bytes);
    Chunk::Section section{file, kHeadroom, kHeadroom, offset_, starts_file};
    if (by_position_) {
      take_range(chunk, section);
    } else {
      take_from_stream(chunk, section);
    }
    offset_ += section.end - section.begin;
    chunk.bytes.resize(section.end);
    chunk.sections.push_back(section);
    if (section.ends_file) {
      by_position_.reset();
      stream_.reset();
      ++file;
    }
    return stream_ ? Pipeline::Taken::slow_item : Pipeline::Taken::item;
  }

  void load(std::size_t slot) override {
    Chunk& chunk = chunks_[slot];
    if (const std::shared_ptr<InputFile> file = std::exchange(chunk.large_file, nullptr)) {
      const Chunk::Section& section = chunk.sections.front();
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

  bool join(std::size_t slot) override { return joiner_.join(chunks_[slot]); }

  void parse(std::size_t slot, std::size_t worker, BatchBuilder& out) override {
    const Chunk& chunk = chunks_[slot];
    for (const Chunk::Section& section : chunk.sections)
      parse_section(chunk.text_of(section), section, corpus_.files()[section.file].layout, parsers_[worker],
                    out);
    if (chunk.failure) std::rethrow_exception(chunk.failure);
  }

 private:
  std::optional<std::uint64_t> size_if_small(const CorpusFile& file) const {
    const std::uint64_t max = corpus_.options().chunk_bytes;
    if (corpus_.files().size() == 1 || !file.size || *file.size > max || file.path == "-")
      return std::nullopt;
    if (&format_of(file) != &kTextFormat) return std::nullopt;
    if (!has_compressed_name(file.path)) return file.size;
    const std::optional<std::uint64_t> size = declared_unpacked_size(InputFile(file.path));
    return size && *size <= 8 * max ? size : std::nullopt;
  }

  bool take_small_files(Chunk& chunk, std::uint32_t& file) const {
    for (std::uint64_t cost = 0; cost < corpus_.options().chunk_bytes && file < corpus_.files().size();
         ++file) {
      const std::optional<std::uint64_t> size = size_if_small(corpus_.files()[file]);
      if (!size) break;
      cost += *size + kFileCostBytes;
      chunk.sections.push_back({.file = file});
    }
    return !chunk.sections.empty();
  }

  TextStream open(const CorpusFile& file, std::shared_ptr<InputFile> opened) const {
    auto stored = std::make_unique<FileStream>(std::move(opened), setup_.watchers, file.begin, file.end);
    if (file.begin != 0) return {std::move(stored)};
    try {
      return text_of(std::move(stored), corpus_.options());
    } catch (const Error& error) {
      if (!file.may_be_odd) throw;
      fail("{}; or leave the file out with {}", error.what(), setting("glob"));
    }
  }

  void open_large_file(const CorpusFile& file) {
    if (const std::optional<std::string>& text = corpus_.options().text) {
      stream_ = std::make_unique<MemoryStream>(file.name, *text);
      return;
    }
    const auto opened = setup_.pipe ? nullptr : std::make_shared<InputFile>(file.path);
    TextStream text = setup_.pipe ? text_of(std::move(setup_.pipe), corpus_.options()) : open(file, opened);
    offset_ = file.begin + text.mark_bytes;
    if (const std::optional<std::uint64_t> size = opened ? opened->size() : std::nullopt;
        size && text.is_verbatim) {
      by_position_ = opened;
      end_ = file.end.value_or(*size);
      read_ahead_ = text.bytes->buffered().size();
    } else {
      stream_ = std::move(text.bytes);
    }
  }

  void take_range(Chunk& chunk, Chunk::Section& section) {
    const std::size_t size = std::min(corpus_.options().chunk_bytes, end_ - offset_);
    section.end += size;
    section.ends_file = offset_ + size == end_;
    chunk.large_file = by_position_;
    const std::size_t told = std::min(size, read_ahead_);
    read_ahead_ -= told;
    setup_.watchers.progress->advance(size - told);
  }

  void take_from_stream(Chunk& chunk, Chunk::Section& section) {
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

  void load_small_file(Chunk& chunk, Chunk::Section& section) const {
    constexpr std::size_t kStep = 64 << 10;
    const CorpusFile& file = corpus_.files()[section.file];
    const TextStream text = open(file, std::make_shared<InputFile>(file.path));
    section.offset = file.begin + text.mark_bytes;
    section.begin = chunk.bytes.size();
    while (const std::size_t count = text.bytes->read_some({chunk.bytes.room(kStep), kStep})) {
      chunk.bytes.resize(chunk.bytes.size() + count);
      if (chunk.bytes.size() > kMaxWholeBytes)
        fail("{}: unpacks to far more than its name or header says; unpack it, or read it alone", file.name);
    }
    section.end = chunk.bytes.size();
  }

  const ReaderSetup& setup_;
  const Corpus& corpus_ = setup_.corpus;
  std::vector<Chunk> chunks_;
  std::vector<JsonRecordParser> parsers_;
  ChunkJoiner joiner_;

  // The large file that is being read, through one of the first two.
  std::shared_ptr<InputFile> by_position_;
  std::unique_ptr<ByteStream> stream_;
  std::uint64_t offset_ = 0;
  std::uint64_t end_ = 0;
  std::size_t read_ahead_ = 0;  // bytes that the progress bar has been told of already
};

// Files that are compressed, UTF-16, CSV, a JSON array or a single document go whole to one shard.
std::uint64_t document_start(const Corpus& corpus, const CorpusFile& file, std::uint64_t wanted) {
  const std::uint64_t size = file.size.value_or(0);
  const std::uint64_t nearest_edge = wanted <= size / 2 ? 0 : size;
  if (file.layout == Layout::whole || file.layout == Layout::csv) return nearest_edge;

  const MappedFile mapped(file.path);
  const TextStream text =
      text_of(std::make_unique<MemoryStream>(file.name, mapped.bytes()), corpus.options());
  const std::string_view content = mapped.bytes().substr(text.mark_bytes);
  if (!text.is_verbatim || (file.layout == Layout::json && !is_json_lines(content))) return nearest_edge;
  const std::string_view delimiter = corpus.delimiter(file.layout);
  const std::uint64_t from = wanted - std::min<std::uint64_t>(wanted, text.mark_bytes + delimiter.size());
  const std::size_t found = find_certain_delimiter(content, delimiter, from);
  return found == std::string_view::npos ? size : text.mark_bytes + found + delimiter.size();
}

std::uint64_t newlines_before(const CorpusFile& file) {
  std::uint64_t count = 0;
  FileStream stream(std::make_shared<InputFile>(file.path), {}, 0, file.begin);
  for (; stream.fill(); stream.skip(stream.buffered().size()))
    count += std::ranges::count(stream.buffered(), '\n');
  return count;
}

}  // namespace

const InputFormat kTextFormat{make_reader<TextReader>, document_start, newlines_before};

}  // namespace tessera

// Documents that the caller holds in memory. Each chunk is copied, which pads it and brings it into the cache
// of the core that will work on it.
#include "records/format_reader.h"
#include "records/text/chunk.h"

namespace tessera {
namespace {

class MemoryReader final : public FormatReader {
 public:
  explicit MemoryReader(const ReaderSetup& setup)
      : texts_(*setup.corpus.options().texts),
        chunk_bytes_(setup.corpus.options().chunk_bytes),
        are_records_(setup.corpus.options().jsonl),
        request_(setup.request),
        progress_(*setup.watchers.progress),
        chunks_(setup.slots),
        parsers_(are_records_ ? setup.workers : 0) {}

  // A chunk is some whole texts, or the rest of one and some whole texts, or a part of one.
  Pipeline::Taken take(std::size_t slot, std::uint32_t& file) override {
    constexpr std::size_t kTextCostBytes = 32;
    Chunk& chunk = chunks_[slot];
    chunk.texts.clear();
    chunk.bytes = 0;
    chunk.continues = offset_ != 0;
    while (next_ < texts_.size()) {
      const std::string_view rest = texts_[next_].substr(offset_);
      const std::size_t cost = chunk.bytes + rest.size() + kTextCostBytes * chunk.texts.size();
      if (cost > chunk_bytes_ && !chunk.texts.empty()) break;
      const std::size_t size = are_records_ ? rest.size() : size_of_first_part(rest);
      chunk.texts.push_back(rest.substr(0, size));
      chunk.bytes += size;
      offset_ = size == rest.size() ? 0 : offset_ + size;
      if (offset_ != 0) break;
      ++next_;
    }
    chunk.is_open = offset_ != 0;
    if (next_ == texts_.size()) ++file;
    return Pipeline::Taken::item;
  }

  void parse(std::size_t slot, std::size_t worker, BatchBuilder& out) override {
    const Chunk& chunk = chunks_[slot];
    progress_.advance(chunk.bytes);
    out.place = {};
    out.room(chunk.bytes);
    for (std::size_t i = 0; i < chunk.texts.size(); ++i) {
      const bool ends = i + 1 != chunk.texts.size() || !chunk.is_open;
      const PaddedText text = out.copy(chunk.texts[i]);
      if (are_records_) {
        add_json_record(text, 0, parsers_[worker], out);
      } else {
        out.add(text, {}, i != 0 || !chunk.continues, ends);
      }
      out.place.line += ends;
    }
  }

 private:
  struct alignas(128) Chunk {
    std::vector<std::string_view> texts;
    std::size_t bytes = 0;
    bool continues = false;
    bool is_open = false;
  };

  // The text that follows a window serves as its padding.
  std::size_t size_of_first_part(std::string_view text) const {
    for (std::size_t window = chunk_bytes_;
         request_.last_cut && window + kPadding < text.size() && window <= kMaxWholeBytes; window *= 2) {
      if (const std::size_t cut = request_.last_cut(text.substr(0, window))) return cut;
    }
    if (text.size() > kMaxWholeBytes) {
      fail("texts[{}]: a stretch of text that cannot be cut is over the limit of {} MiB; divide the text",
           next_, kMaxWholeBytes >> 20);
    }
    return text.size();
  }

  std::span<const std::string_view> texts_;
  std::size_t chunk_bytes_;
  bool are_records_;
  const DocumentRequest& request_;
  Progress& progress_;
  std::vector<Chunk> chunks_;
  std::vector<JsonRecordParser> parsers_;
  std::size_t next_ = 0;
  std::size_t offset_ = 0;  // in that text
};

}  // namespace

// All of the texts go to the first shard, so the other two functions are never called.
const InputFormat kMemoryFormat{make_reader<MemoryReader>, nullptr, nullptr};

}  // namespace tessera

// Parquet that holds only lists of ids. Arrow's general writer hashes every id and takes its levels one by
// one, which is slower than tokenizing. So the pages are made here, and the library only frames them.
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <unordered_map>

#include "base/buffer.h"
#include "tables/arrow/collector.h"
#include "tables/arrow/columns.h"

namespace tessera::tables {
namespace {

// Numbers the different values of a column chunk in the order in which they come.
class Dictionary {
 public:
  void encode(std::span<const std::int32_t> values) {
    std::ranges::fill(small_, kNone);
    large_.clear();
    entries.clear();
    indices.resize(values.size());
    std::uint32_t* out = indices.data();
    for (const std::int32_t value : values) {
      const std::uint32_t slot = static_cast<std::uint32_t>(value) + kNegatives;
      std::uint32_t& index = slot < small_.size() ? small_[slot] : index_of_rare(slot);
      if (index == kNone) {
        index = entries.size();
        entries.push_back(value);
      }
      *out++ = index;
    }
  }

  Buffer<std::int32_t> entries;
  Buffer<std::uint32_t> indices;

 private:
  static constexpr std::uint32_t kNone = UINT32_MAX, kNegatives = 100, kMaxSmall = 1 << 20;

  std::uint32_t& index_of_rare(std::uint32_t slot) {
    if (slot >= kMaxSmall) return large_.try_emplace(slot, kNone).first->second;
    small_.resize(std::bit_ceil(slot + 1), kNone);
    return small_[slot];
  }

  std::vector<std::uint32_t> small_;
  std::unordered_map<std::uint32_t, std::uint32_t> large_;
};

// A data page of version 1, in Parquet's hybrid of run lengths and bit packing.
class PageBytes {
 public:
  // A row's first value has the repetition level 0, and the others 1. A value has the definition level 3, and
  // an empty row stands for one of level 1. Returns the number of levels.
  std::int32_t start(std::span<const std::int32_t> offsets) {
    bytes.clear();
    std::int32_t levels = 0;
    add_levels(offsets, [&](std::uint32_t size) {
      add_run(1, 0);
      if (size > 1) add_run(size - 1, 1);
      levels += static_cast<std::int32_t>(std::max(size, 1U));
    });
    add_levels(offsets, [&](std::uint32_t size) { size == 0 ? add_run(1, 1) : add_run(size, 3); });
    return levels;
  }

  void add_indices(std::span<const std::uint32_t> indices, unsigned width) {
    constexpr std::size_t kMaxPacked = std::size_t{63} * 8;  // as other writers have it
    bytes.push_back(width);
    for (std::size_t first = 0; first < indices.size(); first += kMaxPacked) {
      const auto packed = indices.subspan(first, std::min(kMaxPacked, indices.size() - first));
      const std::size_t groups = (packed.size() + 7) / 8;
      bytes.push_back(groups << 1 | 1);
      std::uint8_t* out = bytes.room(groups * width);
      std::uint8_t* const end = out + groups * width;
      std::uint64_t word = 0;
      unsigned bits = 0;
      for (const std::uint64_t index : packed) {
        word |= index << bits;
        std::memcpy(out, &word, sizeof word);
        bits += width;
        out += bits / 8;
        word >>= bits & ~7U;
        bits %= 8;
      }
      std::fill(out + (bits != 0), end, 0);
      bytes.set_end(end);
    }
  }

  Buffer<std::uint8_t> bytes;

 private:
  void add_levels(std::span<const std::int32_t> offsets, auto add_row) {
    const std::size_t start = bytes.size();
    std::uint32_t size = 0;
    bytes.resize(start + sizeof size);
    for (std::size_t row = 0; row + 1 < offsets.size(); ++row) add_row(offsets[row + 1] - offsets[row]);
    size = bytes.size() - start - sizeof size;
    std::memcpy(&bytes[start], &size, sizeof size);
  }

  void add_run(std::uint32_t count, std::uint8_t level) {
    for (count <<= 1; count >= 0x80; count >>= 7) bytes.push_back(count | 0x80);
    bytes.push_back(count);
    bytes.push_back(level);
  }
};

class IdPageWriter final : public IdTableWriter {
 public:
  explicit IdPageWriter(std::span<const std::string> lists) {
    arrow::FieldVector columns;
    for (const std::string& name : lists) columns.push_back(arrow::field(name, arrow::list(arrow::int32())));
    const arrow::Schema schema(columns);
    const std::shared_ptr<parquet::WriterProperties>& properties = parquet::default_writer_properties();
    check(parquet::arrow::ToParquetSchema(&schema, *properties, &schema_));
    metadata_ = parquet::FileMetaDataBuilder::Make(schema_.get(), properties);
    check(bytes_->Write("PAR1", 4));
  }

  void observe(std::string_view /*fields*/) override {}

  std::string row_group(std::span<const Lists> lists, std::string_view /*fields*/) override {
    parquet::RowGroupMetaDataBuilder& group = *metadata_->AppendRowGroup();
    const std::int64_t start = checked(bytes_->Tell());
    for (const Lists& column : lists) write_column(column, *group.NextColumnChunk());
    group.set_num_rows(std::ssize(lists.front().offsets) - 1);
    group.Finish(checked(bytes_->Tell()) - start);
    return bytes_->take();
  }

  std::string footer(std::string_view origin) override {
    const auto metadata = metadata_->Finish(arrow::key_value_metadata({kOriginKey}, {std::string(origin)}));
    parquet::WriteFileMetaData(*metadata, bytes_.get());
    return bytes_->take();
  }

 private:
  // Packed indices are about as small as Snappy would make them.
  void write_column(const Lists& column, parquet::ColumnChunkMetaDataBuilder& metadata) {
    using parquet::Encoding;
    constexpr std::int32_t kPageValues = 1 << 18;
    const auto pages = parquet::PageWriter::Open(bytes_, arrow::Compression::UNCOMPRESSED, &metadata, -1, -1,
                                                 arrow::default_memory_pool(), false, nullptr, nullptr,
                                                 /*page_write_checksum_enabled=*/true);
    dictionary_.encode(column.values);
    if (dictionary_.entries.empty()) dictionary_.entries.push_back(0);
    const std::span<const std::int32_t> entries = dictionary_.entries;
    pages->WriteDictionaryPage({arrow::Buffer::Wrap(entries.data(), entries.size()),
                                static_cast<std::int32_t>(entries.size()), Encoding::PLAIN});
    const unsigned width = std::bit_width(std::max<std::size_t>(entries.size() - 1, 1));
    for (std::span<const std::int32_t> rest = column.offsets; rest.size() > 1;) {
      const auto last = std::lower_bound(rest.begin() + 1, rest.end() - 1, rest.front() + kPageValues);
      const std::int32_t levels = page_.start({rest.begin(), last + 1});
      page_.add_indices(std::span(dictionary_.indices).subspan(rest.front(), *last - rest.front()), width);
      const std::span<const std::uint8_t> page = page_.bytes;
      pages->WriteDataPage(parquet::DataPageV1(arrow::Buffer::Wrap(page.data(), page.size()), levels,
                                               Encoding::RLE_DICTIONARY, Encoding::RLE, Encoding::RLE,
                                               std::ssize(page)));
      rest = {last, rest.end()};
    }
    pages->Close(/*has_dictionary=*/true, /*fallback=*/false);
  }

  std::shared_ptr<Collector> bytes_ = std::make_shared<Collector>();
  std::shared_ptr<parquet::SchemaDescriptor> schema_;
  std::unique_ptr<parquet::FileMetaDataBuilder> metadata_;
  Dictionary dictionary_;
  PageBytes page_;
};

}  // namespace

std::unique_ptr<IdTableWriter> make_id_page_writer(std::span<const std::string> lists) {
  return std::make_unique<IdPageWriter>(lists);
}

}  // namespace tessera::tables

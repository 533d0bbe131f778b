#include "token_files/parquet_file.h"

#include <algorithm>

#include "base/error.h"
#include "corpus/labels.h"

namespace tessera {
namespace {

// Readers hold a row group in memory, and spread their work by row groups.
constexpr std::size_t kGroupBytes = 16 << 20;
constexpr std::size_t kMaxGroupRows = 1 << 16;
constexpr std::size_t kMaxRowTokens = 1 << 28;

void append_as_i32(std::span<const std::uint32_t> values, Buffer<std::int32_t>& out) {
  out.append({reinterpret_cast<const std::int32_t*>(values.data()), values.size()});
}

}  // namespace

ParquetFile::ParquetFile(OutputFile& output, const std::string& path, const TokenEncoding& encoding,
                         std::span<const std::string> kept_names)
    : output_(output),
      library_(arrow_library(output.name())),
      encoding_(encoding),
      kept_names_(kept_names),
      waiting_(path) {
  begin_group();
}

void ParquetFile::add(const TokenBatch& batch, const Fragment& fragment) {
  const std::span<const TokenId> ids = batch.ids_of(fragment);
  if (group_.ids.size() + ids.size() - group_.offsets.end()[-1] > kMaxRowTokens) {
    fail("{}: a document is over the limit of {} tokens for parquet; split it into shorter ones, or use {}",
         output_.name(), kMaxRowTokens, setting("format", "bin"));
  }
  append_as_i32(ids, group_.ids);
  if (encoding_.with_labels) {
    append_as_i32(ids, group_.labels);
    std::int32_t* label = group_.labels.end() - ids.size();
    for (const std::uint8_t is_trained : mask_of(encoding_, batch, fragment)) {
      if (is_trained == 0) *label = kIgnoredLabel;
      ++label;
    }
  }
  if (!fragment.ends_document) return;
  group_.offsets.push_back(static_cast<std::int32_t>(group_.ids.size()));
  if (encoding_.packed) {
    append_as_i32(seq_lengths_of(batch, fragment), group_.seq_lengths);
    group_.seq_lengths_offsets.push_back(static_cast<std::int32_t>(group_.seq_lengths.size()));
  }
  if (encoding_.with_kept) {
    group_.fields.append(std::string_view(group_.fields.empty() ? "[{" : ",{"));
    if (!batch.kept.empty()) group_.fields.append(batch.kept[place_in(batch, fragment)]);
    group_.fields.push_back('}');
  }
  if (group_.ids.size() * sizeof(TokenId) + group_.fields.size() >= kGroupBytes ||
      group_.offsets.size() > kMaxGroupRows)
    end_group(false);
}

void ParquetFile::begin_group() {
  group_.for_each([](auto& values) { values.clear(); });
  group_.offsets.push_back(0);
  group_.seq_lengths_offsets.push_back(0);
}

void ParquetFile::end_group(bool is_last) {
  if (group_.offsets.size() == 1) return;
  if (encoding_.with_kept) {
    group_.fields.push_back(']');
    with_place(output_.name(), [&] { writer().observe(PaddedText(group_.fields)); });
  }
  if (!encoding_.with_kept || (is_last && waiting_counts_.empty())) {
    write_group();
  } else {
    group_.for_each([&](const auto& values) {
      waiting_.write_at(waiting_size_, as_bytes(std::span(values)));
      waiting_size_ += std::span(values).size_bytes();
      waiting_counts_.push_back(values.size());
    });
  }
  begin_group();
}

// A group takes longer to encode than the pipeline's slots take to fill, so the workers would wait for it.
void ParquetFile::write_group() {
  writing_.wait();
  std::swap(group_, leaving_);
  std::vector<IdTableWriter::Lists> lists = {{leaving_.ids, leaving_.offsets}};
  if (encoding_.with_labels) lists.push_back({leaving_.labels, leaving_.offsets});
  if (encoding_.packed) lists.push_back({leaving_.seq_lengths, leaving_.seq_lengths_offsets});
  writing_.start(encoding_.write_behind, [this, lists, &to = writer()] {
    output_.write(
        with_place(output_.name(), [&] { return to.row_group(lists, PaddedText(leaving_.fields)); }));
  });
}

IdTableWriter& ParquetFile::writer() {
  if (writer_) return *writer_;
  std::vector<std::string> lists = {"input_ids"};
  if (encoding_.with_labels) lists.emplace_back("labels");
  if (encoding_.packed) lists.emplace_back("seq_lengths");
  writer_ = library_.write_ids(lists, kept_names_);
  return *writer_;
}

void ParquetFile::close(std::string_view origin) {
  end_group(true);
  std::uint64_t offset = 0;
  for (auto count = waiting_counts_.begin(); count != waiting_counts_.end(); write_group()) {
    group_.for_each([&](auto& values) {
      values.resize(*count++);
      const std::size_t size = std::span(values).size_bytes();
      waiting_.read_at(offset, {reinterpret_cast<char*>(values.data()), size});
      offset += size;
    });
  }
  writing_.wait();
  output_.write(with_place(output_.name(), [&] { return writer().footer(origin); }));
}

}  // namespace tessera

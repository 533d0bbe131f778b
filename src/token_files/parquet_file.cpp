#include "token_files/parquet_file.h"

#include "base/error.h"

namespace tessera {
namespace {

// Readers hold a row group in memory, and spread their work by row groups.
constexpr std::size_t kGroupBytes = 16 << 20;
constexpr std::size_t kMaxGroupRows = 1 << 16;
constexpr std::size_t kMaxRowTokens = 1 << 28;

}  // namespace

ParquetFile::ParquetFile(OutputFile& output, const std::string& path, std::span<const std::string> kept_names)
    : output_(output),
      writer_(arrow_library(output.name()).write_ids(kept_names)),
      has_fields_(!kept_names.empty()),
      waiting_(path) {
  offsets_.push_back(0);
}

void ParquetFile::add(std::span<const TokenId> ids, bool ends_document, std::string_view kept) {
  if (ids_.size() + ids.size() - offsets_.end()[-1] > kMaxRowTokens) {
    fail("{}: a document is over the limit of {} tokens for parquet; split it into shorter ones, or use {}",
         output_.name(), kMaxRowTokens, setting("format", "bin"));
  }
  ids_.append({reinterpret_cast<const std::int32_t*>(ids.data()), ids.size()});
  if (!ends_document) return;
  offsets_.push_back(static_cast<std::int32_t>(ids_.size()));
  if (has_fields_) fields_.append(fields_.empty() ? "[{" : ",{").append(kept) += '}';
  if (ids_.size() * sizeof(TokenId) + fields_.size() >= kGroupBytes || offsets_.size() > kMaxGroupRows)
    end_group(false);
}

void ParquetFile::end_group(bool is_last) {
  if (offsets_.size() == 1) return;
  if (has_fields_) with_place(output_.name(), [&] { writer_->observe(fields_ += ']'); });
  if (!has_fields_ || (is_last && waiting_groups_.empty())) {
    write_group();
  } else {
    for (const std::string_view bytes :
         {as_bytes(std::span(ids_)), as_bytes(std::span(offsets_)), std::string_view(fields_)}) {
      waiting_.write_at(waiting_size_, bytes);
      waiting_size_ += bytes.size();
    }
    waiting_groups_.push_back({ids_.size(), offsets_.size(), fields_.size()});
  }
  ids_.clear();
  offsets_.resize(1);
  fields_.clear();
}

void ParquetFile::write_group() {
  output_.write(with_place(output_.name(), [&] { return writer_->row_group(ids_, offsets_, fields_); }));
}

void ParquetFile::close() {
  end_group(true);
  std::uint64_t offset = 0;
  const auto read_back = [&](auto& values, std::size_t count) {
    values.resize(count);
    const std::size_t size = std::span(values).size_bytes();
    waiting_.read_at(offset, {reinterpret_cast<char*>(values.data()), size});
    offset += size;
  };
  for (const WaitingGroup& group : waiting_groups_) {
    read_back(ids_, group.ids);
    read_back(offsets_, group.offsets);
    read_back(fields_, group.fields);
    write_group();
  }
  output_.write(with_place(output_.name(), [&] { return writer_->footer(); }));
}

}  // namespace tessera

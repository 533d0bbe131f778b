// Arrow's own two formats, the file and the stream. Their batches lie in the file as they do in memory.
#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>

#include "tables/arrow/columns.h"

namespace tessera::tables {
namespace {

class IpcReader {
 public:
  // `wanted` are positions of outermost columns. None means all.
  IpcReader(std::string_view bytes, std::vector<int> wanted)
      : size_(bytes.size()),
        input_(std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(bytes))) {
    using namespace std::string_view_literals;
    const arrow::ipc::IpcReadOptions options{.included_fields = std::move(wanted), .use_threads = false};
    if (bytes.starts_with("ARROW1")) {
      file_ = checked(arrow::ipc::RecordBatchFileReader::Open(input_, options));
      return;
    }
    // Arrow would take a stream that was cut between two batches for a whole one.
    if (!bytes.ends_with("\xFF\xFF\xFF\xFF\0\0\0\0"sv)) throw Error("the stream lacks its end marker");
    stream_ = checked(arrow::ipc::RecordBatchStreamReader::Open(input_, options));
  }

  std::shared_ptr<arrow::Schema> schema() const { return file_ ? file_->schema() : stream_->schema(); }

  // About how far into the file the next batch lies.
  std::uint64_t position() const {
    return file_ ? size_ * taken_ / std::max(file_->num_record_batches(), 1) : checked(input_->Tell());
  }

  std::shared_ptr<arrow::RecordBatch> next() {
    if (file_)
      return taken_ < file_->num_record_batches() ? checked(file_->ReadRecordBatch(taken_++)) : nullptr;
    std::shared_ptr<arrow::RecordBatch> batch = checked(stream_->Next());
    if (!batch && position() != size_) throw Error("other bytes follow the stream's end");
    return batch;
  }

 private:
  std::uint64_t size_;
  std::shared_ptr<arrow::io::BufferReader> input_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;
  std::shared_ptr<arrow::RecordBatchReader> stream_;
  int taken_ = 0;
};

class IpcStream final : public RowStream {
 public:
  IpcStream(Content content, std::string listed_columns, std::span<const std::string> fields,
            std::vector<int> wanted, std::uint64_t begin, std::uint64_t end)
      : content_(std::move(content)),
        listed_columns_(std::move(listed_columns)),
        fields_(fields.begin(), fields.end()),
        reader_(content_.bytes, std::move(wanted)),
        begin_(begin),
        end_(end) {}

  std::unique_ptr<TableRows> next() override {
    return with_file(content_.name, listed_columns_, [&] { return read(); });
  }

 private:
  std::unique_ptr<TableRows> read() {
    while (done_ == batch_rows_) {
      if (!take_batch()) return nullptr;
    }
    const std::int64_t size = std::min(step_, batch_rows_ - done_);
    arrow::ArrayVector slices;
    for (const std::shared_ptr<arrow::Array>& column : columns_) slices.push_back(column->Slice(done_, size));
    std::unique_ptr<TableRows> rows = make_rows(std::move(slices), size, content_);
    rows->first = first_row_ + done_;
    rows->stored_bytes = batch_bytes_ * size / batch_rows_;
    done_ += size;
    step_ = next_row_count(*rows);
    return rows;
  }

  bool take_batch() {
    const std::uint64_t position = reader_.position();
    const std::shared_ptr<arrow::RecordBatch> batch = position < end_ ? reader_.next() : nullptr;
    if (!batch) return false;
    first_row_ += batch_rows_;
    batch_rows_ = done_ = batch->num_rows();
    batch_bytes_ = reader_.position() - position;
    if (position < begin_) return true;
    check(batch->ValidateFull());  // nothing else keeps a damaged offset from pointing outside the file
    columns_ = columns_of(*batch, fields_);
    done_ = 0;
    return true;
  }

  Content content_;
  std::string listed_columns_;
  std::vector<std::string> fields_;
  IpcReader reader_;
  std::uint64_t begin_;
  std::uint64_t end_;

  arrow::ArrayVector columns_;  // of the current batch
  std::uint64_t first_row_ = 0;
  std::int64_t batch_rows_ = 0;
  std::uint64_t batch_bytes_ = 0;
  std::int64_t done_ = 0;
  std::int64_t step_ = 4;
};

class IpcTable final : public Table {
 public:
  explicit IpcTable(Content content)
      : content_(std::move(content)), schema_(IpcReader(content_.bytes, {}).schema()) {
    describe_columns(*schema_, *this);
  }

  std::vector<std::unique_ptr<RowStream>> read(std::span<const std::string> fields, std::uint64_t begin,
                                               std::uint64_t end) const override {
    std::vector<int> wanted;
    for (const std::string& name : fields) wanted.push_back(path_of(schema_->fields(), name).at(0));
    std::vector<std::unique_ptr<RowStream>> streams;
    streams.push_back(std::make_unique<IpcStream>(content_, listed_columns, fields, wanted, begin, end));
    return streams;
  }

 private:
  Content content_;
  std::shared_ptr<arrow::Schema> schema_;
};

}  // namespace

std::unique_ptr<Table> open_ipc(Content content) { return std::make_unique<IpcTable>(std::move(content)); }

}  // namespace tessera::tables

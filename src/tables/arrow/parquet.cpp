// Parquet: a stream for each row group, which holds a page of each wanted column at a time.
#include <arrow/array/builder_binary.h>
#include <arrow/io/memory.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>

#include <set>

#include "tables/arrow/columns.h"

namespace tessera::tables {
namespace {

struct ParquetFile {
  Content content;
  std::shared_ptr<parquet::FileMetaData> metadata;
  std::string listed_columns;

  std::unique_ptr<parquet::ParquetFileReader> open() const {
    parquet::ReaderProperties properties;
    properties.set_page_checksum_verification(true);
    const auto bytes =
        std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(content.bytes));
    return parquet::ParquetFileReader::Open(bytes, properties, metadata);
  }

  std::unique_ptr<parquet::arrow::FileReader> open_as_arrow() const {
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    properties.set_arrow_extensions_enabled(true);  // so that JSON is not taken for plain text
    return checked(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), open(), properties));
  }
};

struct Selection {
  std::optional<int> text_leaf;     // if the first field is text, Parquet's own column for it
  std::vector<std::string> fields;  // the others
  std::vector<int> leaves;
};

// Up to `max_rows` texts, and about kRowsBytes. Arrow's own reader would reserve the rest of the page for
// each batch, which takes several times the memory, and it cannot stop at a size.
std::shared_ptr<arrow::Array> read_texts(parquet::ByteArrayReader& column, std::int64_t max_rows) {
  constexpr std::int64_t kStep = 16;
  arrow::LargeStringBuilder texts;
  check(texts.ReserveData(kRowsBytes + kRowsBytes / 2));
  const std::int16_t present = column.descr()->max_definition_level();
  while (texts.length() < max_rows && texts.value_data_length() < kRowsBytes && column.HasNext()) {
    std::int16_t levels[kStep] = {};
    parquet::ByteArray values[kStep];
    std::int64_t count = 0;
    const std::int64_t rows =
        column.ReadBatch(std::min(kStep, max_rows - texts.length()), levels, nullptr, values, &count);
    if (rows == 0 || std::count(levels, levels + rows, present) != count) throw Error("a page lacks values");
    const parquet::ByteArray* value = values;
    for (const std::int16_t level : std::span(levels).first(rows))
      check(level == present ? texts.Append(std::string_view(*value++)) : texts.AppendNull());
  }
  return checked(texts.Finish());
}

struct RowGroup {
  int index;
  std::uint64_t first_row;
  std::int64_t rows;
  std::uint64_t stored_bytes;
};

class RowGroupStream final : public RowStream {
 public:
  RowGroupStream(std::shared_ptr<const ParquetFile> file, std::shared_ptr<const Selection> selection,
                 RowGroup group)
      : file_(std::move(file)), selection_(std::move(selection)), group_(group) {}

  std::unique_ptr<TableRows> next() override {
    return with_file(file_->content.name, file_->listed_columns, [&] { return read(); });
  }

 private:
  void open() {
    reader_ = file_->open_as_arrow();
    if (const std::optional<int> leaf = selection_->text_leaf)
      texts_ = reader_->parquet_reader()->RowGroup(group_.index)->Column(*leaf);
    if (!selection_->fields.empty())
      batches_ = checked(reader_->GetRecordBatchReader({group_.index}, selection_->leaves));
  }

  std::unique_ptr<TableRows> read() {
    if (done_ == group_.rows) return nullptr;
    if (!reader_) open();
    std::int64_t size = std::min(step_, group_.rows - done_);
    arrow::ArrayVector columns;
    if (texts_)
      size =
          columns.emplace_back(read_texts(static_cast<parquet::ByteArrayReader&>(*texts_), size))->length();
    if (size == 0) throw Error("a row group has fewer rows than it should");
    if (batches_) {
      reader_->set_batch_size(size);
      const std::shared_ptr<arrow::RecordBatch> batch = checked(batches_->Next());
      if (!batch || batch->num_rows() != size) throw Error("the columns of a row group differ in length");
      check(batch->Validate());
      std::ranges::move(columns_of(*batch, selection_->fields), std::back_inserter(columns));
    }
    std::unique_ptr<TableRows> rows = make_rows(std::move(columns), size, file_->content);
    rows->first = group_.first_row + done_;
    rows->stored_bytes = group_.stored_bytes * size / group_.rows;
    done_ += size;
    step_ = next_row_count(*rows);
    return rows;
  }

  std::shared_ptr<const ParquetFile> file_;
  std::shared_ptr<const Selection> selection_;
  RowGroup group_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<parquet::ColumnReader> texts_;
  std::int64_t done_ = 0;
  std::int64_t step_ = 4;
};

void add_leaves(const parquet::arrow::SchemaField& field, std::set<int>& leaves) {
  if (field.is_leaf()) leaves.insert(field.column_index);
  for (const parquet::arrow::SchemaField& child : field.children) add_leaves(child, leaves);
}

class ParquetTable final : public Table {
 public:
  explicit ParquetTable(Content content)
      : file_(std::make_shared<ParquetFile>(ParquetFile{std::move(content)})) {
    file_->metadata = file_->open()->metadata();
    // Without the schema that Arrow stored, columns have Parquet's own plain types. With it, each batch of a
    // dictionary column would get a copy of the whole dictionary, in time that grows with the square.
    if (const auto& stored = file_->metadata->key_value_metadata()) {
      static_cast<void>(std::const_pointer_cast<arrow::KeyValueMetadata>(stored)->Delete("ARROW:schema"));
      origin = stored->Get(kOriginKey).ValueOr("");
    }
    reader_ = file_->open_as_arrow();
    arrow::FieldVector fields;
    for (const parquet::arrow::SchemaField& field : reader_->manifest().schema_fields)
      fields.push_back(field.field);
    schema_ = arrow::schema(fields);
    describe_columns(*schema_, *this);
    file_->listed_columns = listed_columns;
    list_row_groups();
  }

  std::vector<std::unique_ptr<RowStream>> read(std::span<const std::string> fields, std::uint64_t begin,
                                               std::uint64_t end) const override {
    const auto selection = std::make_shared<Selection>();
    std::set<int> leaves;
    for (const std::string& name : fields) {
      const std::vector<int> path = path_of(schema_->fields(), name);
      const parquet::arrow::SchemaField* field = &reader_->manifest().schema_fields.at(path.at(0));
      for (const int inner : std::span(path).subspan(1)) field = &field->children.at(inner);
      if (&name == fields.data() && field->field->type()->id() == arrow::Type::STRING &&
          file_->metadata->schema()->Column(field->column_index)->physical_type() ==
              parquet::Type::BYTE_ARRAY) {
        selection->text_leaf = field->column_index;
      } else {
        selection->fields.push_back(name);
        add_leaves(*field, leaves);
      }
    }
    selection->leaves = {leaves.begin(), leaves.end()};
    std::vector<std::unique_ptr<RowStream>> streams;
    std::uint64_t offset = 0;
    for (const RowGroup& group : groups_) {
      const std::uint64_t middle = offset + group.stored_bytes / 2;
      if (middle >= begin && middle < end)
        streams.push_back(std::make_unique<RowGroupStream>(file_, selection, group));
      offset += group.stored_bytes;
    }
    return streams;
  }

 private:
  // Each group counts for the share of the file that its rows have. Writers disagree about other sizes.
  void list_row_groups() {
    const std::int64_t total = file_->metadata->num_rows();
    std::uint64_t first_row = 0;
    for (int i = 0; i < file_->metadata->num_row_groups(); ++i) {
      const std::int64_t rows = file_->metadata->RowGroup(i)->num_rows();
      if (rows < 0 || rows > total) throw Error("a row group has more rows than the file");
      if (rows == 0) continue;
      const auto share = static_cast<__uint128_t>(file_->content.bytes.size() - 1) * rows / total;
      groups_.push_back({i, first_row, rows, static_cast<std::uint64_t>(share)});
      first_row += rows;
    }
    if (std::cmp_not_equal(first_row, total)) throw Error("its row groups do not add up to its rows");
  }

  std::shared_ptr<ParquetFile> file_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<RowGroup> groups_;
};

}  // namespace

std::unique_ptr<Table> open_parquet(Content content) {
  return std::make_unique<ParquetTable>(std::move(content));
}

}  // namespace tessera::tables

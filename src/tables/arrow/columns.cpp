#include "tables/arrow/columns.h"

#include <arrow/util/byte_size.h>

#include "tables/arrow/cell.h"

namespace tessera::tables {
namespace {

// The type behind dictionaries and extension types.
const arrow::DataType& plain(const arrow::DataType& type) {
  if (type.id() == Type::DICTIONARY)
    return plain(*static_cast<const arrow::DictionaryType&>(type).value_type());
  if (type.id() == Type::EXTENSION)
    return plain(*static_cast<const arrow::ExtensionType&>(type).storage_type());
  return type;
}

Column::Kind kind_of(const arrow::DataType& stored) {
  const arrow::DataType& type = plain(stored);
  const Type::type id = type.id();
  if (is_json_type(stored) || id == Type::STRUCT || id == Type::MAP) return Column::Kind::nested;
  if (is_string_type(id) || id == Type::NA) return Column::Kind::text;  // NA is for a column of only nulls
  if (arrow::is_base_binary_like(id) || id == Type::BINARY_VIEW) return Column::Kind::bytes;
  if (!arrow::is_list(id) && !arrow::is_list_view(id)) return Column::Kind::other;
  const Type::type element = plain(*type.field(0)->type()).id();
  return arrow::is_integer(element) || element == Type::NA ? Column::Kind::integers : Column::Kind::nested;
}

bool holds_json(const arrow::DataType& type) {
  return is_json_type(type) || std::ranges::any_of(plain(type).fields(), [](const auto& inner) {
           return holds_json(*inner->type());
         });
}

class ArrowRows final : public TableRows {
 public:
  ArrowRows(arrow::ArrayVector columns, std::shared_ptr<const void> owner)
      : columns_(std::move(columns)), owner_(std::move(owner)) {}

  std::optional<std::string_view> text(std::size_t field, std::size_t row) const override {
    const Cell cell = at(field, row);
    return cell.is_null() ? std::nullopt : cell.bytes();
  }

  std::string_view text_block(std::size_t field) const override {
    const arrow::ArrayData& data = *columns_[field]->data();
    return arrow::is_base_binary_like(data.type->id()) && data.buffers[2] ? std::string_view(*data.buffers[2])
                                                                          : "";
  }

  bool append_integers(std::size_t field, std::size_t row, std::vector<std::int64_t>& out) const override {
    const Cell cell = at(field, row);
    if (cell.is_null()) return false;
    const Cell::Elements elements = cell.elements();
    const std::shared_ptr<arrow::Array> list = elements.array->Slice(elements.first, elements.size);
    const auto append = [&](const auto* values) { out.insert(out.end(), values, values + list->length()); };
    return list->length() == 0 || (list->null_count() == 0 && visit_integers(*list, append));
  }

  JsonResult append_json(std::size_t field, std::size_t row, JsonForm form,
                         Buffer<char>& out) const override {
    return append_cell_json(at(field, row), form, out);
  }

 private:
  Cell at(std::size_t field, std::size_t row) const {
    return {*columns_[field], static_cast<std::int64_t>(row)};
  }

  arrow::ArrayVector columns_;
  std::shared_ptr<const void> owner_;
};

void add_columns(const arrow::FieldVector& fields, const std::string& prefix, std::vector<Column>& columns) {
  for (const std::shared_ptr<arrow::Field>& field : fields) {
    const arrow::DataType& type = plain(*field->type());
    columns.push_back({prefix + field->name(), is_json_type(*field->type()) ? "json" : type.name(),
                       kind_of(*field->type()), holds_json(*field->type())});
    if (columns.back().kind == Column::Kind::text && type.id() != Type::NA) columns.back().type = "string";
  }
  // Inner columns come last, since a column that is itself named "a.b" comes before one inside "a".
  for (const std::shared_ptr<arrow::Field>& field : fields) {
    if (field->type()->id() == Type::STRUCT)
      add_columns(field->type()->fields(), prefix + field->name() + '.', columns);
  }
}

class Library final : public ArrowLibrary {
  std::unique_ptr<Table> open(Content content) const override {
    const std::string name = content.name;
    if (content.bytes.starts_with("version https://git-lfs"))
      fail("{}: this is a Git LFS pointer, not the data; run `git lfs pull`", name);
    const bool is_ipc = content.bytes.starts_with("ARROW1") || content.bytes.starts_with("\xFF\xFF\xFF\xFF");
    if (!is_ipc && !content.bytes.starts_with("PAR"))
      fail("{}: this is neither Parquet nor Arrow; fetch the file again, or give it a name that fits", name);
    return with_file(
        name, "", [&] { return is_ipc ? open_ipc(std::move(content)) : open_parquet(std::move(content)); });
  }

  std::unique_ptr<IdTableWriter> write_ids(std::span<const std::string> lists,
                                           std::span<const std::string> fields) const override {
    return make_id_table_writer(lists, fields);
  }
};

}  // namespace

void check(const arrow::Status& status) {
  if (status.IsOutOfMemory()) throw std::bad_alloc();
  if (!status.ok()) throw Error(status.message());
}

void describe_columns(const arrow::Schema& schema, Table& table) {
  constexpr std::size_t kMaxListed = 20;
  add_columns(schema.fields(), "", table.columns);
  table.outer_columns = schema.num_fields();
  for (std::size_t i = 0; i < std::min(table.columns.size(), kMaxListed); ++i) {
    table.listed_columns += fmt::format("{}\"{}\" ({})", i == 0 ? "" : ", ",
                                        table.columns[i].name.substr(0, 60), table.columns[i].type);
  }
  if (table.columns.size() > kMaxListed)
    table.listed_columns += fmt::format(" and {} more", table.columns.size() - kMaxListed);
}

std::vector<int> path_of(const arrow::FieldVector& fields, std::string_view name) {
  for (int i = 0; i < std::ssize(fields); ++i) {
    if (fields[i]->name() == name) return {i};
  }
  for (int i = 0; i < std::ssize(fields); ++i) {
    const std::string prefix = fields[i]->name() + '.';
    if (fields[i]->type()->id() != Type::STRUCT || !name.starts_with(prefix)) continue;
    std::vector<int> path = path_of(fields[i]->type()->fields(), name.substr(prefix.size()));
    if (path.empty()) continue;
    path.insert(path.begin(), i);
    return path;
  }
  return {};
}

arrow::ArrayVector columns_of(const arrow::RecordBatch& batch, std::span<const std::string> names) {
  arrow::ArrayVector columns;
  for (const std::string& name : names)
    columns.push_back(checked(arrow::FieldPath(path_of(batch.schema()->fields(), name)).GetFlattened(batch)));
  return columns;
}

std::unique_ptr<TableRows> make_rows(arrow::ArrayVector columns, std::int64_t size, const Content& content) {
  auto rows = std::make_unique<ArrowRows>(columns, content.owner);
  rows->size = size;
  for (std::size_t field = 0; field < columns.size(); ++field) {
    // Arrow would count a whole dictionary, and knows no size for views.
    if (const Column::Kind kind = kind_of(*columns[field]->type());
        kind != Column::Kind::text && kind != Column::Kind::bytes) {
      rows->memory_bytes += arrow::util::ReferencedBufferSize(*columns[field]).ValueOr(0);
      continue;
    }
    for (std::size_t row = 0; row < rows->size; ++row)
      rows->memory_bytes += rows->text(field, row).value_or("").size();
  }
  content.note_read(rows->memory_bytes);
  return rows;
}

std::int64_t next_row_count(const TableRows& last) {
  constexpr std::int64_t kMaxRows = 2048;
  const auto size = static_cast<std::int64_t>(last.size);
  const std::int64_t fitting = size * kRowsBytes / static_cast<std::int64_t>(last.memory_bytes + 1);
  return std::clamp<std::int64_t>(std::min(fitting, 2 * size), 1, kMaxRows);
}

}  // namespace tessera::tables

extern "C" TESSERA_API const tessera::ArrowLibrary* tessera_arrow_library() {
  static const tessera::tables::Library library;
  return &library;
}

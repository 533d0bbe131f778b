// Token ids and kept fields as Parquet. A field's column gets the narrowest type that holds all of its
// values.
#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/table.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/writer.h>

#include "base/json.h"
#include "tables/arrow/collector.h"
#include "tables/arrow/columns.h"

namespace tessera::tables {
namespace {

using Value = nlohmann::ordered_json;

// The type of all the JSON values that were seen at one place. Values that share none become strings.
class FieldType {
 public:
  explicit FieldType(std::string name) : name_(std::move(name)) {}

  void observe(const Value& value, int depth = 0) {
    constexpr int kMaxDepth = 16;
    constexpr std::size_t kMaxMembers = 256;
    if (value.is_null() || kind_ == Kind::string) return;
    const Kind kind = kind_of(value);
    has_negative_ |= kind == Kind::integer && value < 0;
    const bool are_numbers = is_number(kind_) && is_number(kind);
    kind_ = kind_ == Kind::null || kind_ == kind || are_numbers ? std::max(kind_, kind) : Kind::string;
    if (depth == kMaxDepth || (kind_ == Kind::large_integer && has_negative_)) kind_ = Kind::string;
    if (kind_ != Kind::list && kind_ != Kind::object) return;
    if (kind_ == Kind::list) inner("element");
    for (const auto& item : value.items()) {
      inner(kind_ == Kind::list ? "element" : item.key()).observe(item.value(), depth + 1);
      if (inner_.size() <= kMaxMembers) continue;
      kind_ = Kind::string;
      return;
    }
  }

  std::shared_ptr<arrow::Field> field() const { return arrow::field(name_, type()); }

  // Appends our member of `object`, to a builder of field()'s type.
  void append_member(const Value& object, arrow::ArrayBuilder& builder) const {
    const auto found = object.find(name_);
    check(found == object.end() ? builder.AppendNull() : append(*found, builder));
  }

  void observe_member(const Value& object) {
    if (const auto found = object.find(name_); found != object.end()) observe(*found);
  }

 private:
  // Numbers are in the order in which they widen.
  enum class Kind : std::uint8_t { null, integer, large_integer, real, boolean, list, object, string };

  static bool is_number(Kind kind) { return kind >= Kind::integer && kind <= Kind::real; }

  static Kind kind_of(const Value& value) {
    if (value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX) return Kind::large_integer;
    if (value.is_number()) return value.is_number_integer() ? Kind::integer : Kind::real;
    if (value.is_structured()) return value.is_array() ? Kind::list : Kind::object;
    return value.is_boolean() ? Kind::boolean : Kind::string;
  }

  FieldType& inner(const std::string& name) {
    const auto found = std::ranges::find(inner_, name, &FieldType::name_);
    return found != inner_.end() ? *found : inner_.emplace_back(name);
  }

  // Parquet has no struct without members.
  Kind stored_kind() const { return kind_ == Kind::object && inner_.empty() ? Kind::string : kind_; }

  std::shared_ptr<arrow::DataType> type() const {
    const Kind kind = stored_kind();
    if (kind == Kind::list) return arrow::list(inner_.front().field());
    if (kind == Kind::object) {
      arrow::FieldVector members;
      for (const FieldType& member : inner_) members.push_back(member.field());
      return arrow::struct_(members);
    }
    if (is_number(kind))
      return kind == Kind::real ? arrow::float64() : kind == Kind::integer ? arrow::int64() : arrow::uint64();
    return kind == Kind::null ? arrow::null() : kind == Kind::boolean ? arrow::boolean() : arrow::utf8();
  }

  arrow::Status append(const Value& value, arrow::ArrayBuilder& builder) const {
    switch (value.is_null() ? Kind::null : stored_kind()) {
      case Kind::null:
        return builder.AppendNull();
      case Kind::integer:
        return static_cast<arrow::Int64Builder&>(builder).Append(value.get<std::int64_t>());
      case Kind::large_integer:
        return static_cast<arrow::UInt64Builder&>(builder).Append(value.get<std::uint64_t>());
      case Kind::real:
        return static_cast<arrow::DoubleBuilder&>(builder).Append(value.get<double>());
      case Kind::boolean:
        return static_cast<arrow::BooleanBuilder&>(builder).Append(value.get<bool>());
      case Kind::string:
        return static_cast<arrow::StringBuilder&>(builder).Append(value.is_string() ? value.get<std::string>()
                                                                                    : value.dump());
      case Kind::list: {
        auto& list = static_cast<arrow::ListBuilder&>(builder);
        check(list.Append());
        for (const Value& element : value) check(inner_.front().append(element, *list.value_builder()));
        return arrow::Status::OK();
      }
      default:
        for (int i = 0; i < std::ssize(inner_); ++i) inner_[i].append_member(value, *builder.child(i));
        return static_cast<arrow::StructBuilder&>(builder).Append();
    }
  }

  std::string name_;
  Kind kind_ = Kind::null;
  bool has_negative_ = false;
  std::vector<FieldType> inner_;  // a list's element, or an object's members
};

class ParquetIdWriter final : public IdTableWriter {
 public:
  ParquetIdWriter(std::span<const std::string> lists, std::span<const std::string> fields)
      : lists_(lists.begin(), lists.end()), fields_(fields.begin(), fields.end()) {}

  void observe(std::string_view fields) override {
    for (const Value& row : rows_of(fields)) {
      for (FieldType& field : fields_) field.observe_member(row);
    }
  }

  std::string row_group(std::span<const Lists> lists, std::string_view fields) override {
    const std::int64_t count = std::ssize(lists.front().offsets) - 1;
    const std::shared_ptr<arrow::Schema> schema = file().schema();
    arrow::ArrayVector columns;
    for (const auto& [values, offsets] : lists) {
      columns.push_back(std::make_shared<arrow::ListArray>(
          schema->field(0)->type(), count, arrow::Buffer::Wrap(offsets.data(), offsets.size()),
          std::make_shared<arrow::Int32Array>(values.size(),
                                              arrow::Buffer::Wrap(values.data(), values.size()))));
    }
    const Value rows = rows_of(fields);
    for (const FieldType& field : fields_) {
      const std::unique_ptr<arrow::ArrayBuilder> builder = checked(arrow::MakeBuilder(field.field()->type()));
      for (const Value& row : rows) field.append_member(row, *builder);
      columns.push_back(checked(builder->Finish()));
    }
    check(file().WriteTable(*arrow::Table::Make(schema, columns), count));
    return bytes_->take();
  }

  std::string footer(std::string_view origin) override {
    check(file().AddKeyValueMetadata(arrow::key_value_metadata({kOriginKey}, {std::string(origin)})));
    check(file().Close());
    return bytes_->take();
  }

 private:
  Value rows_of(std::string_view fields) const {
    Value rows = Value::parse(fields, nullptr, false);
    if (rows.is_discarded())
      fail("a kept field holds a value that Parquet cannot store; leave that field out");
    return rows;
  }

  parquet::arrow::FileWriter& file() {
    if (file_) return *file_;
    parquet::WriterProperties::Builder properties;
    properties.compression(arrow::Compression::SNAPPY)->enable_page_checksum();
    arrow::FieldVector columns;
    for (const std::string& name : lists_) {
      columns.push_back(arrow::field(name, arrow::list(arrow::int32())));
      properties.disable_statistics(name + ".list.element");
    }
    for (const FieldType& field : fields_) columns.push_back(field.field());
    file_ = checked(parquet::arrow::FileWriter::Open(arrow::Schema(columns), arrow::default_memory_pool(),
                                                     bytes_, properties.build()));
    return *file_;
  }

  std::vector<std::string> lists_;
  std::vector<FieldType> fields_;
  std::shared_ptr<Collector> bytes_ = std::make_shared<Collector>();
  std::unique_ptr<parquet::arrow::FileWriter> file_;
};

}  // namespace

std::unique_ptr<IdTableWriter> make_id_table_writer(std::span<const std::string> lists,
                                                    std::span<const std::string> fields) {
  if (fields.empty()) return make_id_page_writer(lists);
  return std::make_unique<ParquetIdWriter>(lists, fields);
}

}  // namespace tessera::tables

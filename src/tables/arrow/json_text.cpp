// Arrow's values as JSON text, written straight from the arrays.
#include <arrow/scalar.h>
#include <arrow/util/float16.h>
#include <arrow/util/utf8.h>

#include <charconv>
#include <cmath>

#include "base/json_writer.h"
#include "tables/arrow/cell.h"
#include "tables/arrow/columns.h"

namespace tessera::tables {
namespace {

class JsonText {
 public:
  JsonText(TableRows::JsonForm form, Buffer<char>& out)
      : is_kept_(form == TableRows::JsonForm::kept), out_(out) {}

  void write(Cell cell) {
    if (--room_ < 0) result = TableRows::JsonResult::too_large;
    if (room_ < 0 || cell.is_null()) return put("null");
    const arrow::Array& array = *cell.array;
    const Type::type id = array.type_id();
    if (const std::optional<std::string_view> bytes = cell.bytes()) return write_bytes(*bytes, cell);
    if (id == Type::STRUCT) return write_struct(as<arrow::StructArray>(array), cell.row);
    if (id == Type::MAP && !is_kept_) return write_map(as<arrow::MapArray>(array), cell.elements());
    if (const Cell::Elements elements = cell.elements(); elements.array != nullptr)
      return write_list(elements);
    if (visit_integers(array, [&](const auto* values) { write_integer(values[cell.row]); })) return;
    if (id == Type::BOOL) return put(as<arrow::BooleanArray>(array).Value(cell.row) ? "true" : "false");
    if (id == Type::DOUBLE) return write_real(as<arrow::DoubleArray>(array).Value(cell.row));
    if (id == Type::FLOAT) return write_real(as<arrow::FloatArray>(array).Value(cell.row));
    if (id == Type::HALF_FLOAT)
      return write_real(
          arrow::util::Float16::FromBits(as<arrow::HalfFloatArray>(array).Value(cell.row)).ToFloat());
    append_json_string(out_, checked(array.GetScalar(cell.row))->ToString());
  }

  TableRows::JsonResult result = TableRows::JsonResult::done;

 private:
  void put(std::string_view text) { out_.append(text); }

  void write_integer(auto value) {
    constexpr std::size_t kMaxDigits = 20;
    char* const start = out_.room(kMaxDigits);
    out_.set_end(std::to_chars(start, start + kMaxDigits, value).ptr);
  }

  void write_real(double value) { put(std::isfinite(value) ? json_real(value) : "null"); }

  void write_bytes(std::string_view bytes, const Cell& cell) {
    if (is_kept_ && !is_string_type(cell.array->type_id())) {
      put("\"");
      for (const unsigned char byte : bytes) out_.set_end(fmt::format_to(out_.room(2), "{:02x}", byte));
      return put("\"");
    }
    if (!is_kept_ && !arrow::util::ValidateUTF8(bytes)) result = TableRows::JsonResult::not_utf8;
    cell.is_json && !is_kept_ ? put(bytes) : append_json_string(out_, bytes);
  }

  void write_list(const Cell::Elements& elements) {
    put("[");
    for (std::int64_t i = 0; i < elements.size && room_ >= 0; ++i) {
      if (i != 0) put(",");
      write({*elements.array, elements.first + i});
    }
    put("]");
  }

  void write_struct(const arrow::StructArray& array, std::int64_t row) {
    put("{");
    for (int i = 0; i < array.num_fields(); ++i) {
      if (i != 0) put(",");
      append_json_string(out_, array.type()->field(i)->name());
      put(":");
      write({*array.field(i), row});
    }
    put("}");
  }

  // A key that is no string becomes one, as in Python's json.dumps.
  void write_map(const arrow::MapArray& map, const Cell::Elements& entries) {
    const auto& pairs = as<arrow::StructArray>(*map.values());
    put("{");
    for (std::int64_t i = 0; i < entries.size && room_ >= 0; ++i) {
      if (i != 0) put(",");
      const std::size_t start = out_.size();
      write({*pairs.field(0), entries.first + i});
      if (out_.size() == start || out_[start] != '"') {
        const std::string key(out_.data() + start, out_.end());
        out_.resize(start);
        append_json_string(out_, key);
      }
      put(":");
      write({*pairs.field(1), entries.first + i});
    }
    put("}");
  }

  bool is_kept_;
  Buffer<char>& out_;
  std::int64_t room_ = TableRows::kMaxValues;  // how many values may still be written
};

}  // namespace

TableRows::JsonResult append_cell_json(Cell cell, TableRows::JsonForm form, Buffer<char>& out) {
  [[maybe_unused]] static const bool is_ready = (arrow::util::InitializeUTF8(), true);
  JsonText text(form, out);
  text.write(cell);
  return text.result;
}

}  // namespace tessera::tables

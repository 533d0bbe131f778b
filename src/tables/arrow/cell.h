// One value of an Arrow array, whatever its type.
#pragma once

#include <arrow/array.h>
#include <arrow/extension_type.h>

#include <optional>
#include <string_view>

#include "tables/table.h"

namespace tessera::tables {

using Type = arrow::Type;

template <class Array>
const Array& as(const arrow::Array& array) {
  return static_cast<const Array&>(array);
}

inline bool is_json_type(const arrow::DataType& type) {
  return type.id() == Type::EXTENSION &&
         static_cast<const arrow::ExtensionType&>(type).extension_name() == "arrow.json";
}

inline bool is_string_type(Type::type id) {
  return id == Type::STRING || id == Type::LARGE_STRING || id == Type::STRING_VIEW;
}

// One value, behind dictionaries and extension types.
struct Cell {
  const arrow::Array* array;
  std::int64_t row;
  bool is_json = false;  // its bytes are JSON text

  Cell(const arrow::Array& column, std::int64_t index) : array(&column), row(index) {
    if (column.type_id() == Type::EXTENSION) {
      *this = {*as<arrow::ExtensionArray>(column).storage(), row};
      is_json = is_json_type(*column.type());
    }
    if (column.type_id() != Type::DICTIONARY || column.IsNull(row)) return;
    const auto& indices = as<arrow::DictionaryArray>(column);
    *this = {*indices.dictionary(), indices.GetValueIndex(row)};
  }

  bool is_null() const { return array->type_id() == Type::NA || array->IsNull(row); }

  std::optional<std::string_view> bytes() const {
    const Type::type id = array->type_id();
    if (arrow::is_binary_like(id)) return as<arrow::BinaryArray>(*array).GetView(row);
    if (arrow::is_large_binary_like(id)) return as<arrow::LargeBinaryArray>(*array).GetView(row);
    if (arrow::is_binary_view_like(id)) return as<arrow::BinaryViewArray>(*array).GetView(row);
    if (id == Type::FIXED_SIZE_BINARY) return as<arrow::FixedSizeBinaryArray>(*array).GetView(row);
    return std::nullopt;
  }

  // Where the elements of a list lie. A map is a list of keys with values.
  struct Elements {
    const arrow::Array* array = nullptr;  // null if it is no list
    std::int64_t first = 0;
    std::int64_t size = 0;
  };

  Elements elements() const {
    const auto of = [&](const auto& list) {
      return Elements{list.values().get(), list.value_offset(row), list.value_length(row)};
    };
    const arrow::Type::type id = array->type_id();
    if (id == Type::LIST || id == Type::MAP) return of(as<arrow::ListArray>(*array));
    if (id == Type::LARGE_LIST) return of(as<arrow::LargeListArray>(*array));
    if (id == Type::FIXED_SIZE_LIST) return of(as<arrow::FixedSizeListArray>(*array));
    if (id == Type::LIST_VIEW) return of(as<arrow::ListViewArray>(*array));
    return id == Type::LARGE_LIST_VIEW ? of(as<arrow::LargeListViewArray>(*array)) : Elements();
  }
};

// Calls visit(values) with a pointer of the array's own type, if that is an integer.
template <class Visit>
bool visit_integers(const arrow::Array& array, Visit visit) {
  const auto visit_as = [&]<class... Types>() {
    return ((array.type_id() == Types::type_id &&
             (visit(array.data()->GetValues<typename Types::c_type>(1)), true)) ||
            ...);
  };
  return visit_as
      .template operator()<arrow::Int32Type, arrow::Int64Type, arrow::UInt16Type, arrow::UInt32Type,
                           arrow::UInt64Type, arrow::Int16Type, arrow::Int8Type, arrow::UInt8Type>();
}

TableRows::JsonResult append_cell_json(Cell cell, TableRows::JsonForm form, Buffer<char>& out);

}  // namespace tessera::tables

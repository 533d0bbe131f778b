// What Parquet and Arrow files share: Arrow's arrays as TableRows, and its errors as ours.
#pragma once

#include <arrow/record_batch.h>
#include <arrow/result.h>

#include "base/error.h"
#include "tables/table.h"

namespace tessera::tables {

using Content = ArrowLibrary::Content;

// About what one TableRows holds. A page of Parquet can be several MB, and while one is unpacked the other
// threads need enough to do. More than this would only leave the cache.
constexpr std::int64_t kRowsBytes = 512 << 10;

// The key of Table::origin in Parquet's metadata.
constexpr const char* kOriginKey = "tessera";

// Throws Arrow's own words, which with_file() completes.
void check(const arrow::Status& status);

template <class T>
T checked(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

// Runs `read`, and turns what Arrow throws or reports into an error that names the file.
template <class Read>
auto with_file(const std::string& name, std::string_view listed_columns, Read read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    const std::string_view cause = error.what();
    fail("{}: the table{}{} is damaged or cut short ({}); fetch or make the file again", name,
         listed_columns.empty() ? "" : " with the columns ", listed_columns,
         cause.substr(0, std::min<std::size_t>(cause.find('\n'), 200)));
  }
}

void describe_columns(const arrow::Schema& schema, Table& table);

// The positions, from the outside in, of the column "a.b". Empty if there is none.
std::vector<int> path_of(const arrow::FieldVector& fields, std::string_view name);

// The named columns. A value is null where a struct around it is.
arrow::ArrayVector columns_of(const arrow::RecordBatch& batch, std::span<const std::string> names);

std::unique_ptr<TableRows> make_rows(arrow::ArrayVector columns, std::int64_t size, const Content& content);

// How many rows to take next, given the last ones. It rises slowly, since rows differ in size.
std::int64_t next_row_count(const TableRows& last);

std::unique_ptr<Table> open_parquet(Content content);
std::unique_ptr<Table> open_ipc(Content content);
std::unique_ptr<IdTableWriter> make_id_page_writer(std::span<const std::string> lists);
std::unique_ptr<IdTableWriter> make_id_table_writer(std::span<const std::string> lists,
                                                    std::span<const std::string> fields);

}  // namespace tessera::tables

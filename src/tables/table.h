// Parquet and Arrow files. Apache Arrow's C++ library reads them, in a module (the folder arrow/) that is
// loaded on first use, so that other runs do not wait for it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "streams/byte_stream.h"

namespace tessera {

// Consecutive rows, about 512 KB of them. `field` counts among those that were asked for. Errors name no
// place.
class TableRows {
 public:
  virtual ~TableRows() = default;

  std::uint64_t first = 0;  // in the file, from 0
  std::size_t size = 0;
  std::size_t memory_bytes = 0;
  std::uint64_t stored_bytes = 0;  // their share of the file

  // These two are for columns of their kind. A null gives nothing, or false.
  virtual std::optional<std::string_view> text(std::size_t field, std::size_t row) const = 0;
  virtual bool append_integers(std::size_t field, std::size_t row, std::vector<std::int64_t>& out) const = 0;

  // The memory in which a column's texts lie, if that is one block.
  virtual std::string_view text_block(std::size_t field) const = 0;

  // In the form `read`, a value is as its writer's program would see it: bytes are text, a map is an object,
  // and a column of JSON is that JSON, unchecked. The form `kept` loses nothing and never fails on bytes:
  // they are hexadecimal, a map is a list of keys with values, and JSON is a string.
  enum class JsonForm : bool { read, kept };
  enum class JsonResult : std::uint8_t { done, too_large, not_utf8 };

  // A value of any type. Dates and decimals are strings, and NaN is null. There is a limit, since a few bytes
  // of Parquet can stand for billions of values.
  static constexpr std::int64_t kMaxValues = 1'000'000;
  virtual JsonResult append_json(std::size_t field, std::size_t row, JsonForm form,
                                 Buffer<char>& out) const = 0;

  // In the form `kept`. Nothing if it is too large.
  std::optional<std::string> json(std::size_t field, std::size_t row) const {
    Buffer<char> out;
    if (append_json(field, row, JsonForm::kept, out) != JsonResult::done) return std::nullopt;
    return std::string(out.data(), out.size());
  }
};

// One thread at a time may read it, while others read other streams of the same table.
class RowStream {
 public:
  virtual ~RowStream() = default;

  // Null at the end. The rows keep what they need alive.
  virtual std::unique_ptr<TableRows> next() = 0;
};

struct Column {
  // `integers` is a list of them, and `nested` any other list, a struct, a map or JSON.
  enum class Kind : std::uint8_t { text, bytes, integers, nested, other };
  std::string name;  // "a.b" for one inside a struct
  std::string type;  // for messages
  Kind kind;
  bool holds_json = false;  // it has the JSON type, or a value inside it does
};

class Table {
 public:
  virtual ~Table() = default;

  std::vector<Column> columns;
  std::size_t outer_columns = 0;  // they come before those inside structs
  std::string listed_columns;     // for messages: "id" (int64), "text" (string)
  std::string origin;             // what an IdTableWriter noted in the metadata, if anything

  // Null if there is none of that name.
  const Column* find(std::string_view name) const {
    const auto found = std::ranges::find(columns, name, &Column::name);
    return found == columns.end() ? nullptr : &*found;
  }

  // Streams that give these columns of the rows, in order: for Parquet, one for each row group. Of a range of
  // the file's bytes they give about that share, and ranges that tile the file give each row once. The
  // streams may outlive the table.
  virtual std::vector<std::unique_ptr<RowStream>> read(std::span<const std::string> fields,
                                                       std::uint64_t begin = 0,
                                                       std::uint64_t end = UINT64_MAX) const = 0;
};

// Makes a Parquet file of token ids, a row group at a time. The caller writes the bytes that it returns.
class IdTableWriter {
 public:
  virtual ~IdTableWriter() = default;

  // `fields` is a JSON array with an object for each row. All must be shown here before the first row group
  // is made, since they decide the columns' types.
  virtual void observe(std::string_view fields) = 0;

  // Row i has the values from offsets[i] to offsets[i + 1].
  struct Lists {
    std::span<const std::int32_t> values, offsets;
  };
  virtual std::string row_group(std::span<const Lists> lists, std::string_view fields) = 0;
  virtual std::string footer(std::string_view origin) = 0;
};

// What the module offers.
class ArrowLibrary {
 public:
  // The bytes of a file, which last as long as `owner`. `note_read` is told how much has been decoded.
  struct Content {
    std::string name;
    std::string_view bytes;
    std::shared_ptr<const void> owner;
    std::function<void(std::size_t)> note_read = [](std::size_t) {};
  };

  virtual ~ArrowLibrary() = default;
  virtual std::unique_ptr<Table> open(Content content) const = 0;

  // The columns are these lists of 32-bit integers, and then these fields.
  virtual std::unique_ptr<IdTableWriter> write_ids(std::span<const std::string> lists,
                                                   std::span<const std::string> fields) const = 0;
};

// Loads the module, or fails with what to install. `file` is the place for that message.
const ArrowLibrary& arrow_library(std::string_view file);

// Whether the content, or else the name, is that of Parquet or Arrow.
bool starts_table(ByteStream& stream);
bool has_table_name(std::string_view path);

// A stream is held in memory whole, since Parquet is read from its end.
std::unique_ptr<Table> open_table(const std::string& path);
std::unique_ptr<Table> open_table(ByteStream& stream);

}  // namespace tessera

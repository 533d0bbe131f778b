#include "arrow_column.h"

#include <cstdint>
#include <memory>

#include "base/error.h"

namespace tessera::python {
namespace {

// These three are laid out as arrow.apache.org/docs/format/CDataInterface.html specifies.
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

template <class T>
T& content_of(nb::handle capsule, const char* name) {
  void* const pointer = PyCapsule_GetPointer(capsule.ptr(), name);
  if (pointer == nullptr) throw nb::python_error();
  return *static_cast<T*>(pointer);
}

// An empty struct for a stream to fill, which lasts as long as `owners`.
template <class T>
T& add_owned(std::vector<nb::object>& owners) {
  auto* const made = new T{};
  owners.push_back(nb::capsule(made, [](void* pointer) noexcept {
    const std::unique_ptr<T> owned(static_cast<T*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  }));
  return *made;
}

template <class Offset>
std::string_view string_at(const ArrowArray& array, std::int64_t row) {
  const Offset* const offsets = static_cast<const Offset*>(array.buffers[1]) + row;
  const char* const data = static_cast<const char*>(array.buffers[2]);
  return {data + offsets[0], data + offsets[1]};
}

std::string_view string_view_at(const ArrowArray& array, std::int64_t row) {
  struct View {
    std::uint32_t size, prefix, buffer, offset;
  };
  constexpr std::uint32_t kMaxInline = 12;
  const View& view = static_cast<const View*>(array.buffers[1])[row];
  if (view.size <= kMaxInline) return {reinterpret_cast<const char*>(&view.prefix), view.size};
  return {static_cast<const char*>(array.buffers[2 + view.buffer]) + view.offset, view.size};
}

using RowReader = std::string_view (*)(const ArrowArray&, std::int64_t);

RowReader reader_of(const ArrowSchema& schema) {
  const std::string_view format = schema.format;
  if (format == "u") return string_at<std::int32_t>;
  if (format == "U") return string_at<std::int64_t>;
  return format == "vu" ? string_view_at : nullptr;
}

void append_rows(const ArrowArray& array, RowReader read, std::vector<std::string_view>& texts) {
  if (texts.empty()) texts.reserve(array.length);
  const auto* const valid =
      array.null_count == 0 ? nullptr : static_cast<const std::uint8_t*>(array.buffers[0]);
  for (std::int64_t row = array.offset; row < array.offset + array.length; ++row) {
    if (valid != nullptr && (valid[row / 8] >> (row % 8) & 1) == 0)
      fail("texts[{}]: is null, not a string; drop or fill the nulls first", texts.size());
    texts.push_back(read(array, row));
  }
}

}  // namespace

std::optional<ArrowTexts> texts_of_column(nb::handle column) {
  ArrowTexts found;
  if (nb::hasattr(column, "__arrow_c_array__")) {
    const nb::object pair = found.owners.emplace_back(column.attr("__arrow_c_array__")());
    const RowReader read = reader_of(content_of<ArrowSchema>(nb::object(pair[0]), "arrow_schema"));
    if (read == nullptr) return std::nullopt;
    append_rows(content_of<ArrowArray>(nb::object(pair[1]), "arrow_array"), read, found.texts);
    return found;
  }
  auto& stream = content_of<ArrowArrayStream>(found.owners.emplace_back(column.attr("__arrow_c_stream__")()),
                                              "arrow_array_stream");
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* const cause = stream.get_last_error(&stream);
    fail("texts: the column cannot be read: {}; check its source",
         cause != nullptr ? cause : "no cause is given");
  };
  auto& schema = add_owned<ArrowSchema>(found.owners);
  check(stream.get_schema(&stream, &schema));
  const RowReader read = reader_of(schema);
  if (read == nullptr) return std::nullopt;
  while (true) {
    auto& chunk = add_owned<ArrowArray>(found.owners);
    check(stream.get_next(&stream, &chunk));
    if (chunk.release == nullptr) return found;
    append_rows(chunk, read, found.texts);
  }
}

}  // namespace tessera::python

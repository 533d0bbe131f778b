#include "tensor/gguf.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/input_file.h"
#include "base/output_path.h"
#include "tensor/stored_types.h"

namespace tessera {
namespace {

// Real files have about 50 keys and at most a few thousand tensors. Each takes a node of a map.
constexpr std::uint64_t kMaxGgufEntries = 1 << 16;

[[noreturn]] void fail_gguf(std::string_view cause) {
  fail("the GGUF file is damaged: {}; download or convert it again", cause);
}

// The element type of each of ggml's codes for a tensor that can be read.
std::optional<ElementType> gguf_element_type(std::uint32_t code) {
  const auto found = std::ranges::find(stored_types(), std::optional(code), &StoredType::gguf_code);
  return found == stored_types().end() ? std::nullopt : std::optional(found->type);
}

std::string other_type_name(std::uint32_t code) {
  static const std::map<std::uint32_t, std::string> names = {
      {9, "Q8_1"}, {15, "Q8_K"}, {24, "I8"}, {25, "I16"}, {26, "I32"}, {27, "I64"}, {28, "F64"}};
  return names.contains(code) ? names.at(code) : fmt::format("number {}", code);
}

class GgufCursor {
 public:
  static constexpr std::uint32_t kText = 8;
  static constexpr std::uint32_t kList = 9;

  explicit GgufCursor(std::string_view bytes) : rest_(bytes) {}

  std::string_view rest() const { return rest_; }

  std::string_view take(std::uint64_t count, std::size_t item_bytes = 1) {
    if (count > rest_.size() / item_bytes) fail("truncated inside the GGUF header; download the file again");
    const std::string_view taken = rest_.substr(0, count * item_bytes);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::uint32_t u32() { return read_integer(take(4).data(), ElementType::u32, false); }
  std::uint64_t u64() { return read_integer(take(8).data(), ElementType::u64, false); }
  std::string_view text() { return take(u64()); }

  GgufFile::Value value(std::uint32_t code) {
    if (code == kText) return text();
    if (code == kList) return list();
    const ElementType type = number_type(code);
    const char* bytes = take(size_of(type)).data();
    if (type == ElementType::boolean) return *bytes != 0;
    if (is_real(type)) return read_real(bytes, type, false);
    return read_integer(bytes, type, false);
  }

  static ElementType number_type(std::uint32_t code) {
    using E = ElementType;
    static const std::map<std::uint32_t, E> types = {{0, E::u8},   {1, E::i8},   {2, E::u16}, {3, E::i16},
                                                     {4, E::u32},  {5, E::i32},  {6, E::f32}, {7, E::boolean},
                                                     {10, E::u64}, {11, E::i64}, {12, E::f64}};
    if (!types.contains(code)) fail_gguf(fmt::format("a value has the unexpected type {}", code));
    return types.at(code);
  }

 private:
  GgufFile::List list() {
    GgufFile::List list{.item_type = u32(), .count = u64(), .bytes = rest_};
    if (list.item_type == kText) {
      for (std::uint64_t i = 0; i < list.count; ++i) text();
    } else {
      take(list.count, size_of(number_type(list.item_type)));
    }
    list.bytes.remove_suffix(rest_.size());
    return list;
  }

  std::string_view rest_;
};

}  // namespace

GgufFile::GgufFile(const std::string& path) : file_(std::make_shared<MappedFile>(path)) {
  name_ = file_->name();
  with_place(name_, [&] { read(file_->bytes()); });
}

GgufFile::GgufFile(std::string name, std::string_view bytes) : name_(std::move(name)) {
  with_place(name_, [&] { read(bytes); });
}

void GgufFile::read(std::string_view bytes) {
  if (bytes.starts_with("version https://git-lfs")) fail("this is a Git LFS pointer; run git lfs pull");
  if (!looks_like_gguf(bytes)) fail("not a GGUF file; download or convert it again");
  GgufCursor cursor(bytes.substr(4));
  const std::uint32_t version = cursor.u32();
  if (version != 0 && version % 0x10000 == 0) fail("the GGUF file is big-endian; use a little-endian one");
  if (version != 2 && version != 3) fail("GGUF version {} is not supported; use version 2 or 3", version);
  const std::uint64_t tensors = cursor.u64();
  const std::uint64_t keys = cursor.u64();
  if (std::max(tensors, keys) > kMaxGgufEntries) {
    fail_gguf(fmt::format("it claims over {} keys or tensors", kMaxGgufEntries));
  }

  for (std::uint64_t i = 0; i < keys; ++i) {
    const std::string_view key = cursor.text();
    if (!metadata_.emplace(key, cursor.value(cursor.u32())).second) {
      fail_gguf(fmt::format("the key {:.80} is there twice", key));
    }
  }
  for (std::uint64_t i = 0; i < tensors; ++i) {
    const std::string_view name = cursor.text();
    const std::uint32_t axes = cursor.u32();
    if (axes > 4) fail_gguf(fmt::format("{:.80} has {} axes", name, axes));
    Shape shape(axes);
    std::generate(shape.rbegin(), shape.rend(), [&] { return cursor.u64(); });
    if (!entries_.emplace(name, Entry{shape, cursor.u32(), cursor.u64()}).second) {
      fail_gguf(fmt::format("the tensor {:.80} is there twice", name));
    }
  }

  const auto alignment = static_cast<std::uint64_t>(integer("general.alignment").value_or(32));
  if (!std::has_single_bit(alignment)) fail_gguf("general.alignment is not a power of 2");
  data_ = bytes.substr(std::min(bytes.size(), round_up(bytes.size() - cursor.rest().size(), alignment)));
  check_extents();
}

// A tensor of another type is refused only when it is asked for, so that such a file's tokenizer loads.
void GgufFile::check_extents() const {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> extents;
  for (const auto& [name, entry] : entries_) {
    const std::optional<ElementType> type = gguf_element_type(entry.type);
    if (!type) continue;
    const std::uint64_t row = entry.shape.empty() ? 1 : entry.shape.back();
    if (!has_possible_size(entry.shape, sizeof(float)) || row % block_of(*type).values != 0) {
      fail_gguf(fmt::format("{:.80} cannot be {} {}", name, name_of(*type), format_shape(entry.shape)));
    }
    const std::uint64_t size = bytes_of(*type, count_of(entry.shape));
    if (entry.offset > data_.size() || size > data_.size() - entry.offset) {
      fail("truncated: {:.80} ends past the end of the file; download it again", name);
    }
    extents.emplace_back(entry.offset, entry.offset + size);
  }
  std::ranges::sort(extents);
  const auto overlap = [](const auto& first, const auto& next) { return next.first < first.second; };
  if (std::ranges::adjacent_find(extents, overlap) != extents.end()) fail_gguf("two tensors overlap");
}

template <class T>
std::optional<T> GgufFile::value_as(std::string_view key, std::string_view kind) const {
  const auto found = metadata_.find(key);
  if (found == metadata_.end()) return std::nullopt;
  if (!std::holds_alternative<T>(found->second)) fail_gguf(fmt::format("{} is not {}", key, kind));
  return std::get<T>(found->second);
}

std::optional<bool> GgufFile::flag(std::string_view key) const {
  return value_as<bool>(key, "true or false");
}

std::optional<std::int64_t> GgufFile::integer(std::string_view key) const {
  return value_as<std::int64_t>(key, "an integer");
}

std::optional<double> GgufFile::number(std::string_view key) const {
  if (contains(key) && std::holds_alternative<std::int64_t>(metadata_.at(key))) return integer(key);
  return value_as<double>(key, "a number");
}

std::optional<std::string_view> GgufFile::text(std::string_view key) const {
  return value_as<std::string_view>(key, "a string");
}

std::vector<double> GgufFile::numbers(std::string_view key) const {
  const std::optional<List> list = value_as<List>(key, "a list");
  if (!list) return {};
  if (list->item_type == GgufCursor::kText) fail_gguf(fmt::format("{} is not a list of numbers", key));
  const ElementType type = GgufCursor::number_type(list->item_type);
  std::vector<double> numbers(list->count);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = read_real(&list->bytes[i * size_of(type)], type, false);
  }
  return numbers;
}

std::vector<std::string_view> GgufFile::texts(std::string_view key) const {
  const std::optional<List> list = value_as<List>(key, "a list");
  if (!list) return {};
  if (list->item_type != GgufCursor::kText) fail_gguf(fmt::format("{} is not a list of strings", key));
  std::vector<std::string_view> texts(list->count);
  GgufCursor cursor(list->bytes);
  for (std::string_view& text : texts) text = cursor.text();
  return texts;
}

std::vector<std::string> GgufFile::tensor_names() const {
  std::vector<std::string> names;
  names.reserve(entries_.size());
  for (const auto& entry : entries_) names.emplace_back(entry.first);
  return names;
}

Tensor GgufFile::tensor(std::string_view name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail("{}: has no tensor {}; download or convert it again", name_, name);
  const Entry& entry = found->second;
  const std::string place = fmt::format("{}:{}", name_, name);
  const std::optional<ElementType> type = gguf_element_type(entry.type);
  if (!type) {
    fail("{}: the type {} is not supported; use another, such as Q4_K, IQ4_XS or Q8_0", place,
         other_type_name(entry.type));
  }
  return {.place = place,
          .type = *type,
          .shape = entry.shape,
          .data = data_.data() + entry.offset,
          .owner = file_,
          .file = file_.get()};
}

bool is_gguf_file(const std::string& path) {
  char start[4];
  return is_plain_file(path) && looks_like_gguf({start, InputFile(path).read(start)});
}

}  // namespace tessera

// A u64 length, that much JSON with each array's type, shape and byte range, then the data.
#include <algorithm>
#include <array>
#include <functional>

#include "base/error.h"
#include "base/json.h"
#include "tensor/formats.h"

namespace tessera {
namespace {

constexpr std::uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit

struct Entry {
  std::string type;
  Shape shape;
  std::string_view data;
};

[[noreturn]] void fail_damaged(std::string_view cause) {
  fail("the safetensors header is damaged: {}; copy or save the file again", cause);
}

Shape numbers_of(const Json& entry, const char* key, std::string_view name) {
  const Json& list = field(entry, key);
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), std::mem_fn(&Json::is_number_unsigned))) {
    fail_damaged(fmt::format("'{}' has no valid {}", name, key));
  }
  return list.get<Shape>();
}

Entry read_entry(const Json& entry, std::string_view name, std::string_view data) {
  const Json& type = field(entry, "dtype");
  if (!type.is_string()) fail_damaged(fmt::format("'{}' has no dtype", name));
  const Shape range = numbers_of(entry, "data_offsets", name);
  if (range.size() != 2 || range[0] > range[1]) fail_damaged(fmt::format("'{}' has a bad byte range", name));
  if (range[1] > data.size()) {
    fail("truncated: '{}' ends at byte {} of the data, and there are {}; copy or download the file again",
         name, range[1], data.size());
  }
  return {type.get<std::string>(), numbers_of(entry, "shape", name),
          data.substr(range[0], range[1] - range[0])};
}

// The format allows no gap, no overlap and nothing after the last array, so that no file reads in two ways.
void require_full_cover(std::vector<std::string_view> ranges, std::string_view data) {
  std::ranges::sort(ranges, {}, [](std::string_view range) { return std::pair(range.data(), range.size()); });
  ranges.push_back(data.substr(data.size()));
  const char* end = data.data();
  for (const std::string_view range : ranges) {
    if (range.data() != end) {
      fail_damaged(fmt::format("byte {} of the data is in {}", std::min(range.data(), end) - data.data(),
                               range.data() < end ? "two arrays" : "no array"));
    }
    end += range.size();
  }
}

ElementType type_named(std::string_view name) {
  // In the order of ElementType.
  static constexpr std::array<std::string_view, 13> kTypes = {
      "F32", "F16", "BF16", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", "BOOL"};
  const auto* found = std::find(kTypes.begin(), kTypes.end(), name);
  if (found != kTypes.end()) return static_cast<ElementType>(found - kTypes.begin());
  for (const ElementType type : {ElementType::f8_e4m3, ElementType::f8_e5m2, ElementType::f8_e8m0}) {
    if (name == name_of(type)) return type;
  }
  refuse_type(name);
}

Tensor to_tensor(const Entry& entry) {
  Tensor tensor{.type = type_named(entry.type), .shape = entry.shape, .data = entry.data.data()};
  const std::size_t size = bytes_of(tensor.type, 1);
  if (!has_possible_size(entry.shape, size) || tensor.count() * size != entry.data.size()) {
    fail_damaged(fmt::format("{} {} does not take {} bytes", entry.type, format_shape(entry.shape),
                             entry.data.size()));
  }
  return tensor;
}

}  // namespace

void refuse_type(std::string_view name) {
  fail("the type {} is not supported; save the array as F32, F16 or BF16", name);
}

bool looks_like_safetensors(std::string_view bytes) {
  const std::size_t start = bytes.find_first_not_of(" \t\r\n", 8);
  return start != bytes.npos && bytes[start] == '{' && bytes[7] == 0;
}

ArrayIndex index_safetensors(std::string_view bytes) {
  if (bytes.size() < 8) fail_damaged("it is cut short");
  const auto length = static_cast<std::uint64_t>(read_integer(bytes.data(), ElementType::u64, false));
  bytes.remove_prefix(8);
  if (length > kMaxHeaderBytes) fail_damaged(fmt::format("it claims {} bytes", length));
  if (length > bytes.size()) fail("truncated inside the safetensors header; copy or download the file again");

  const Json header =
      with_place("the safetensors header is damaged", [&] { return parse_json(bytes.substr(0, length)); });
  if (!header.is_object()) fail_damaged("it is no JSON object");
  const std::string_view data = bytes.substr(length);
  ArrayIndex index;
  std::vector<std::string_view> ranges;
  for (const auto& [name, value] : header.get_ref<const Json::object_t&>()) {
    if (name == "__metadata__") continue;
    const Entry entry = read_entry(value, name, data);
    ranges.push_back(entry.data);
    index[name] = [entry] { return to_tensor(entry); };
  }
  require_full_cover(std::move(ranges), data);
  return index;
}

}  // namespace tessera

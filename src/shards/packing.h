// Values as bytes, the same on every machine: little-endian numbers with no padding, and lists after a u64
// count. A struct takes part by listing its members once, for both directions:
//
//   template <>
//   struct Members<Shard> {
//     static void list(auto& each, auto& shard) { each(shard.index, shard.count); }
//   };
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.h"

namespace tessera::shards {

static_assert(std::endian::native == std::endian::little, "numbers are packed as they lie in memory");

template <class T>
struct Members;

template <class T>
concept Scalar = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class Packer {
 public:
  void operator()(const auto&... values) { (put(values), ...); }

  std::string bytes;

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Scalar<T>) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else {
      Members<T>::list(*this, value);
    }
  }
  void put(const std::string& text) {
    put(std::uint64_t{text.size()});
    bytes += text;
  }
  template <class T>
  void put(const std::vector<T>& values) {
    put(std::uint64_t{values.size()});
    for (const T& value : values) put(value);
  }
  template <class T>
  void put(const std::optional<T>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
};

// Fails unless what was read from a part makes sense.
inline void require_sound(bool condition) {
  if (!condition) fail("the part is damaged; run its shard again");
}

// Lists grow as their bytes are read, so a false count allocates nothing.
class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : rest_(bytes) {}

  void operator()(auto&... values) { (get(values), ...); }

  std::string_view take(std::uint64_t size) {
    require_sound(size <= rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <class T>
  T next() {
    T value{};
    get(value);
    return value;
  }

  bool at_end() const { return rest_.empty(); }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (Scalar<T>) {
      std::memcpy(&value, take(sizeof value).data(), sizeof value);
    } else {
      Members<T>::list(*this, value);
    }
  }
  void get(bool& value) { value = next<std::uint8_t>() != 0; }
  void get(std::string& text) { text = take(next<std::uint64_t>()); }
  template <class T>
  void get(std::vector<T>& values) {
    for (auto count = next<std::uint64_t>(); count != 0; --count) get(values.emplace_back());
  }
  template <class T>
  void get(std::optional<T>& value) {
    if (next<bool>()) get(value.emplace());
  }

  std::string_view rest_;
};

std::string pack(const auto&... values) {
  Packer packer;
  packer(values...);
  return std::move(packer.bytes);
}

template <class T>
T unpack(std::string_view bytes) {
  Unpacker unpacker(bytes);
  T value = unpacker.next<T>();
  require_sound(unpacker.at_end());
  return value;
}

}  // namespace tessera::shards

// Tables as they lie in memory, written at build time and read back by the binary of the same build.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"

namespace tessera {

// Arrays are used where they lie, so each is padded, and ends on a whole word.
constexpr std::size_t padding_after(std::size_t size) { return kPadding + -size % 8; }

// A class takes part with `template <class Archive> void archive(Archive& each) { each(members...); }`.
struct ArchiveWriter {
  std::string bytes;

  template <class... Members>
  void operator()(const Members&... members) {
    (put(members), ...);
  }

 private:
  template <class T>
  void put(const T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <class T>
  void put(const Buffer<T>& values) {
    put(values.size());
    for (const T& value : values) put(value);
    bytes.append(padding_after(values.size() * sizeof(T)), 0);
  }
};

struct ArchiveReader {
  std::string_view bytes;

  template <class... Members>
  void operator()(Members&... members) {
    (get(members), ...);
  }

 private:
  template <class T>
  void get(T& value) {
    static_assert(sizeof value % 8 == 0);
    std::memcpy(&value, bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
  }
  template <class T>
  void get(Buffer<T>& values) {
    std::size_t size = 0;
    get(size);
    values = Buffer<T>::borrowed({reinterpret_cast<const T*>(bytes.data()), size});
    bytes.remove_prefix(size * sizeof(T) + padding_after(size * sizeof(T)));
  }
};

}  // namespace tessera

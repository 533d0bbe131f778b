// Tables as they lie in memory, written at build time and read back by the binary of the same build.
#pragma once

#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"

namespace tessera {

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
  }
};

struct ArchiveReader {
  std::string_view bytes;

  template <class... Members>
  void operator()(Members&... members) {
    (get(members), ...);
  }

 private:
  void copy_to(void* target, std::size_t size) {
    std::memcpy(target, bytes.data(), size);
    bytes.remove_prefix(size);
  }
  template <class T>
  void get(T& value) {
    copy_to(&value, sizeof value);
  }
  template <class T>
  void get(Buffer<T>& values) {
    std::size_t size = 0;
    get(size);
    values.resize(size);
    copy_to(values.data(), size * sizeof(T));
  }
};

}  // namespace tessera

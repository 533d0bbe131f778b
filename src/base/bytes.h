// Values as they lie in memory.
#pragma once

#include <span>
#include <string_view>

namespace tessera {

template <class T>
std::string_view as_bytes(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace tessera

// Cutting things into blocks.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

namespace tessera {

constexpr std::size_t divide_up(std::size_t size, std::size_t step) {
  return size / step + (size % step != 0 ? 1 : 0);
}
constexpr std::size_t round_up(std::size_t size, std::size_t step) { return divide_up(size, step) * step; }

// Up to `count` of `values`, from `first` on.
template <class T>
std::span<T> part_of(std::span<T> values, std::size_t first, std::size_t count) {
  return values.subspan(first, std::min(count, values.size() - first));
}

}  // namespace tessera

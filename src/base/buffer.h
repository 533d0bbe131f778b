// The growable array of hot paths, and text that vector code may read past.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <new>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/memory.h"

namespace tessera {

// Unlike std::vector it leaves new elements uninitialized, lets a kernel write before it knows how much, and
// keeps kPadding bytes after its capacity that may be read or overwritten.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;
  explicit Buffer(std::size_t size) { resize(size); }
  explicit Buffer(std::span<const T> values) { append(values); }
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(memory_, other.memory_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }

  // A table in the binary, used in place. It must be padded, and its elements must not be written.
  static Buffer borrowed(std::span<const T> values) {
    Buffer buffer;
    buffer.memory_ = Memory::borrowed(values.data());
    buffer.size_ = buffer.capacity_ = values.size();
    return buffer;
  }

  T* data() { return memory_.template as<T>(); }
  const T* data() const { return memory_.template as<T>(); }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void clear() { size_ = 0; }
  void resize(std::size_t size) {
    if (size > capacity_ || data() == nullptr) grow(size);
    size_ = size;
  }

  // Makes room for `count` more elements and returns the first. Follow with set_end().
  T* room(std::size_t count) {
    if (count > capacity_ - size_ || data() == nullptr) grow(size_ + count);
    return end();
  }
  void set_end(T* new_end) { size_ = static_cast<std::size_t>(new_end - data()); }

  void push_back(T value) {
    *room(1) = value;
    ++size_;
  }
  void append(std::span<const T> values) {
    set_end(std::copy(values.begin(), values.end(), room(values.size())));
  }

 private:
  [[gnu::noinline]] void grow(std::size_t least) {
    if (least > PTRDIFF_MAX / sizeof(T)) throw std::bad_alloc();
    const std::size_t capacity = std::max(least, 2 * capacity_);
    Memory larger(capacity * sizeof(T) + kPadding);
    if (size_ != 0) std::memcpy(larger.as<void>(), data(), size_ * sizeof(T));
    memory_ = std::move(larger);
    capacity_ = capacity;
  }

  Memory memory_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

// A view of text that is followed by kPadding readable bytes, of any value.
class PaddedText : public std::string_view {
 public:
  PaddedText() : std::string_view(kNothing) {}
  PaddedText(const Buffer<char>& buffer)
      : std::string_view(buffer.empty() ? kNothing : buffer.data(), buffer.size()) {}

  // The caller vouches for the padding.
  static PaddedText assume(std::string_view text) { return PaddedText(text); }

  PaddedText substr(std::size_t start, std::size_t count = npos) const {
    return PaddedText(std::string_view::substr(start, count));
  }

 private:
  explicit PaddedText(std::string_view text) : std::string_view(text) {}
  static constexpr char kNothing[kPadding] = {};
};

}  // namespace tessera

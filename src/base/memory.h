// Raw memory for hot loops: aligned, never initialized behind the caller's back, and on huge pages when
// large.
#pragma once

#include <cstddef>
#include <utility>

namespace tessera {

// Vector code may read this many bytes past the end of a Buffer, a MappedFile or a PaddedText.
constexpr std::size_t kPadding = 128;

// Owns `size` bytes on a 64-byte boundary.
class Memory {
 public:
  enum class Fill : bool { none, zeros };

  Memory() = default;
  explicit Memory(std::size_t size, Fill fill = Fill::none);
  Memory(Memory&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Memory& operator=(Memory&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Memory();

  // Points at memory that outlives it, and owns nothing.
  static Memory borrowed(const void* data) {
    Memory memory;
    memory.data_ = const_cast<void*>(data);
    return memory;
  }

  template <class T>
  T* as() const {
    return static_cast<T*>(data_);
  }
  std::size_t size() const { return size_; }

 private:
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace tessera

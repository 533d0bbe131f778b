// Memory that is handed out by moving a pointer, and given back all at once.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "jinja/error.h"

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

namespace tessera::jinja {

class Arena {
 public:
  // Keeps the first block, so that most renderings allocate nothing and stay in the cache.
  void clear(std::size_t limit = SIZE_MAX / 2) {
    limit_ = limit;
    blocks_.resize(std::min<std::size_t>(blocks_.size(), 1));
    taken_ = left_ = blocks_.empty() ? 0 : kBlockSize;
    next_ = blocks_.empty() ? nullptr : blocks_[0].get();
  }

  // The elements are not initialized.
  template <class T>
  std::span<T> allocate(std::size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    if (count > limit_ / sizeof(T)) past_limit(limit_, "bytes of memory");
    const std::size_t size = (count * sizeof(T) + kAlignment - 1) & ~(kAlignment - 1);
    if (size >= left_) grow(size);
    left_ -= size;
    return {reinterpret_cast<T*>(std::exchange(next_, next_ + size)), count};
  }

  template <class T>
  T* make(const T& object) {
    return new (allocate<T>(1).data()) T(object);
  }

  template <class T>
  std::span<T> copy(std::span<const T> values) {
    const std::span<T> result = allocate<T>(values.size());
    std::copy(values.begin(), values.end(), result.begin());
    return result;
  }

  std::string_view copy(std::string_view text) { return {copy<char>(text).data(), text.size()}; }

 private:
  static constexpr std::size_t kAlignment = 8;
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
  static constexpr std::size_t kBlockSize = kAlignment;  // so that the address sanitizer sees each object
#else
  static constexpr std::size_t kBlockSize = std::size_t{256} << 10;
#endif

  [[gnu::noinline]] void grow(std::size_t least) {
    while (least >= left_) {
      const std::size_t size = blocks_.empty() ? kBlockSize : std::max(least + kAlignment, kBlockSize);
      if (taken_ + size > limit_) past_limit(limit_, "bytes of memory");
      next_ = blocks_.emplace_back(new char[size]).get();
      taken_ += left_ = size;
    }
  }

  std::vector<std::unique_ptr<char[]>> blocks_;
  char* next_ = nullptr;
  std::size_t left_ = 0;
  std::size_t taken_ = 0;
  std::size_t limit_ = SIZE_MAX / 2;
};

// A list of unknown length, in an arena.
template <class T>
class ArenaList {
 public:
  explicit ArenaList(Arena& arena, std::size_t capacity = 4)
      : arena_(&arena), room_(arena.allocate<T>(capacity)) {}

  void push_back(T value) {
    if (size_ == room_.size()) {
      const std::span<T> larger = arena_->allocate<T>(2 * size_ + 4);
      std::copy(room_.begin(), room_.end(), larger.begin());
      room_ = larger;
    }
    room_[size_++] = value;
  }

  std::size_t size() const { return size_; }
  std::span<T> span() const { return room_.first(size_); }

 private:
  Arena* arena_;
  std::span<T> room_;
  std::size_t size_ = 0;
};

}  // namespace tessera::jinja

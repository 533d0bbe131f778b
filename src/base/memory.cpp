#include "base/memory.h"

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <new>

#ifndef __has_feature  // Clang's, which GCC has from version 14
#define __has_feature(name) 0
#endif

namespace tessera {
namespace {

constexpr std::align_val_t kCacheLine{64};
constexpr std::size_t kHugePage = std::size_t{2} << 20;

#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
// Sanitizers and fuzzers see the ends and sizes of heap blocks, and not those of mappings.
constexpr std::size_t kMinMapped = PTRDIFF_MAX;
#else
// From here on, clearing one huge page is quicker than faulting in the small ones.
constexpr std::size_t kMinMapped = kHugePage / 4;
#endif

std::size_t whole_huge_pages(std::size_t size) { return (size + kHugePage - 1) & ~(kHugePage - 1); }

void* map_huge_pages(std::size_t size) {
  if (size > PTRDIFF_MAX) throw std::bad_alloc();
  size = whole_huge_pages(size);
  void* mapped = mmap(nullptr, size + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const auto address = reinterpret_cast<std::uintptr_t>(mapped);
  const std::size_t lead = whole_huge_pages(address) - address;
  char* aligned = static_cast<char*>(mapped) + lead;
  if (lead != 0) munmap(mapped, lead);
  munmap(aligned + size, kHugePage - lead);
  madvise(aligned, size, MADV_HUGEPAGE);
  return aligned;
}

}  // namespace

Memory::Memory(std::size_t size, Fill fill) : size_(size) {
  if (size >= kMinMapped) {
    data_ = map_huge_pages(size);
  } else if (size != 0) {
    data_ = operator new(size, kCacheLine);
    if (fill == Fill::zeros) std::memset(data_, 0, size);
  }
}

Memory::~Memory() {
  if (size_ >= kMinMapped) {
    munmap(data_, whole_huge_pages(size_));
  } else if (size_ != 0) {
    operator delete(data_, kCacheLine);
  }
}

}  // namespace tessera

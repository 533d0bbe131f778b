// Bytes that will be read again in another order. They have addresses in one range, but lie in several
// places: those of a plain input stay in its file, and the others go to a temporary one.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/buffer.h"
#include "base/input_file.h"
#include "base/temporary_file.h"

namespace tessera::pack {

// A range of addresses that is in memory, and is followed by padding.
struct Extent {
  std::uint64_t address;
  std::string_view bytes;
};

// The bytes from `address` to the end of its extent. The extents are in order.
inline std::string_view bytes_from(std::span<const Extent> extents, std::uint64_t address) {
  const Extent& extent =
      extents.size() == 1 ? extents[0] : std::ranges::upper_bound(extents, address, {}, &Extent::address)[-1];
  const std::size_t skipped = address - extent.address;
  return {extent.bytes.data() + skipped, extent.bytes.size() - skipped};
}

class ByteStore {
 public:
  // The temporary file lies beside `output`, and is not made for fewer than `memory_bytes`.
  ByteStore(const std::string& output, std::uint64_t memory_bytes)
      : temporary_(std::make_unique<TemporaryFile>(output)), spill_at_(memory_bytes) {}

  std::uint64_t size() const { return size_; }

  void append(std::string_view bytes);

  // From here on, extend() takes in the bytes that lie at `offset` in this file.
  void refer_to(const std::string& path, std::uint64_t offset) { ranges_.push_back({size_, path, offset}); }
  void extend(std::uint64_t bytes) { size_ += bytes; }

  // Ends the writing. Returns all bytes if they are at most `limit`, as the page cache can then hold them.
  std::optional<std::vector<Extent>> map(std::uint64_t limit);

  // For a store that could not be mapped.
  void read(std::uint64_t address, std::span<char> into) const;

  // Gives the temporary file's space back.
  void release() { temporary_.reset(); }

 private:
  // It reaches to the next one's address.
  struct Range {
    std::uint64_t address;
    std::string path;  // empty for the bytes that were appended
    std::uint64_t offset;
  };

  std::uint64_t size_of(std::size_t range) const;
  void spill(std::size_t bytes);

  std::vector<Range> ranges_{Range{0, "", 0}};
  std::uint64_t size_ = 0;
  std::unique_ptr<TemporaryFile> temporary_;
  std::uint64_t spilled_ = 0;
  std::uint64_t spill_at_;
  Buffer<char> unspilled_;
  std::deque<MappedFile> mapped_;
};

}  // namespace tessera::pack

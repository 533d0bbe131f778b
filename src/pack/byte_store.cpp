#include "pack/byte_store.h"

#include "base/error.h"

namespace tessera::pack {
namespace {

constexpr std::size_t kSpillBlock = 256 << 10;   // the kernel stores whole, aligned blocks faster
constexpr std::size_t kMaxMappedFiles = 10'000;  // well within the kernel's limit on mappings

}  // namespace

void ByteStore::append(std::string_view bytes) {
  if (!ranges_.back().path.empty()) ranges_.push_back({size_, "", spilled_ + unspilled_.size()});
  unspilled_.append(bytes);
  size_ += bytes.size();
  if (unspilled_.size() < spill_at_) return;
  spill_at_ = std::min<std::uint64_t>(spill_at_, kSpillBlock);
  spill(unspilled_.size() / spill_at_ * spill_at_);
}

void ByteStore::spill(std::size_t bytes) {
  temporary_->write_at(spilled_, {unspilled_.data(), bytes});
  spilled_ += bytes;
  unspilled_.set_end(std::copy(unspilled_.begin() + bytes, unspilled_.end(), unspilled_.begin()));
}

std::uint64_t ByteStore::size_of(std::size_t range) const {
  return (range + 1 == ranges_.size() ? size_ : ranges_[range + 1].address) - ranges_[range].address;
}

std::optional<std::vector<Extent>> ByteStore::map(std::uint64_t limit) {
  if (spilled_ != 0) {
    spill(unspilled_.size());
    unspilled_ = {};
  }
  if (size_ > limit || ranges_.size() > kMaxMappedFiles) return std::nullopt;
  const std::string_view appended =
      spilled_ != 0 ? mapped_.emplace_back(temporary_->path()).bytes() : PaddedText(unspilled_);
  std::vector<Extent> extents;
  for (std::size_t i = 0; i < ranges_.size(); ++i) {
    const Range& range = ranges_[i];
    if (size_of(i) == 0 && i + 1 != ranges_.size()) continue;
    const std::string_view file = range.path.empty() ? appended : mapped_.emplace_back(range.path).bytes();
    if (file.size() < range.offset + size_of(i))
      fail("{}: the file shrank while it was read; run again", range.path);
    extents.push_back({range.address, file.substr(range.offset, size_of(i))});
  }
  return extents;
}

void ByteStore::read(std::uint64_t address, std::span<char> into) const {
  while (!into.empty()) {
    const auto range = std::ranges::upper_bound(ranges_, address, {}, &Range::address) - 1;
    const std::uint64_t skipped = address - range->address;
    const std::span<char> part =
        into.first(std::min<std::uint64_t>(into.size(), size_of(range - ranges_.begin()) - skipped));
    if (!range->path.empty()) {
      InputFile(range->path).read_at(range->offset + skipped, part);
    } else if (spilled_ != 0) {
      temporary_->read_at(range->offset + skipped, part);
    } else {
      PaddedText(unspilled_).copy(part.data(), part.size(), range->offset + skipped);
    }
    address += part.size();
    into = into.subspan(part.size());
  }
}

}  // namespace tessera::pack

#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace tessera {

std::uint64_t stable_hash(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

struct FileHash::State {
  XXH3_state_t xxh3;
};

FileHash::FileHash() : rest_(std::make_unique<State>()) { XXH3_64bits_reset(&rest_->xxh3); }

FileHash::~FileHash() = default;

void FileHash::append(std::string_view bytes) {
  const std::string_view in_start = bytes.substr(0, kStartSize - start_.size());
  start_ += in_start;
  bytes.remove_prefix(in_start.size());
  XXH3_64bits_update(&rest_->xxh3, bytes.data(), bytes.size());
}

void FileHash::replace_header(std::string_view header) { start_.replace(0, header.size(), header); }

std::uint64_t FileHash::value() const { return stable_hash(start_, XXH3_64bits_digest(&rest_->xxh3)); }

}  // namespace tessera

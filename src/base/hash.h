// 64-bit hashes (XXH3) that are the same on every machine and in every release.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tessera {

// Pass an earlier hash as `seed` to chain them.
std::uint64_t stable_hash(std::string_view bytes, std::uint64_t seed = 0);

// The hash of a whole file, made while it is written. A header is filled in last, so this is the hash of the
// first 4,096 bytes, seeded with the hash of the rest.
class FileHash {
 public:
  FileHash();
  ~FileHash();

  void append(std::string_view bytes);
  void replace_header(std::string_view header);
  std::uint64_t value() const;

 private:
  struct State;
  static constexpr std::size_t kStartSize = 4096;

  std::string start_;
  std::unique_ptr<State> rest_;
};

}  // namespace tessera

// As much of the zip format as npz files use: stored and deflated members, and 64-bit sizes. Zip libraries
// copy stored members, which are read in place here.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

namespace tessera {

struct ZipMember {
  std::string_view name;
  std::string_view stored;  // the bytes in the archive
  std::uint64_t size;       // once inflated
  std::uint32_t crc;
  bool deflated;
};

std::vector<ZipMember> zip_members(std::string_view archive);

// Against its CRC, which means reading all of it.
void check_stored_member(const ZipMember& member);

// Gives a deflated member to `take` in parts, and checks it against its size and CRC.
void inflate_member(const ZipMember& member, const std::function<void(std::string_view)>& take);

}  // namespace tessera

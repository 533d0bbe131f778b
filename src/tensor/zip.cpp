#include "tensor/zip.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/buffer.h"
#include "base/error.h"

namespace tessera {
namespace {

// Stands for a number that is in a 64-bit field elsewhere.
constexpr std::uint64_t kLarger = 0xFFFFFFFF;

[[noreturn]] void fail_damaged() {
  fail("the zip archive is truncated or damaged; copy or save the file again");
}

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) fail_damaged();
  return bytes.substr(offset, size);
}

std::uint64_t number(std::string_view bytes, std::uint64_t offset, std::size_t size) {
  std::uint64_t value = 0;
  std::memcpy(&value, slice(bytes, offset, size).data(), size);
  return value;
}

// The record's fixed part, which starts with its signature.
std::string_view record(std::string_view bytes, std::uint64_t offset, std::string_view signature,
                        std::size_t size) {
  const std::string_view found = slice(bytes, offset, size);
  if (!found.starts_with(signature)) fail_damaged();
  return found;
}

std::string_view central_directory(std::string_view archive) {
  constexpr std::size_t kEndSize = 22;
  constexpr std::size_t kLocatorSize = 20;
  const std::size_t tail = archive.size() - std::min<std::size_t>(archive.size(), kEndSize + 0xFFFF);
  const std::size_t found = archive.substr(tail).rfind("PK\5\6", archive.size() - tail - kEndSize);
  if (found == std::string_view::npos) fail_damaged();
  const std::size_t end = tail + found;
  if (end >= kLocatorSize && archive.substr(end - kLocatorSize).starts_with("PK\6\7")) {
    const std::string_view end64 = record(archive, number(archive, end - kLocatorSize + 8, 8), "PK\6\6", 56);
    return slice(archive, number(end64, 48, 8), number(end64, 40, 8));
  }
  return slice(archive, number(archive, end + 16, 4), number(archive, end + 12, 4));
}

std::string_view zip64_fields(std::string_view extras) {
  while (extras.size() >= 4) {
    const std::string_view fields = slice(extras, 4, number(extras, 2, 2));
    if (number(extras, 0, 2) == 1) return fields;
    extras.remove_prefix(4 + fields.size());
  }
  return {};
}

// Reads the entry at the front of `directory`, and removes it.
ZipMember next_member(std::string_view archive, std::string_view& directory) {
  const std::string_view entry = record(directory, 0, "PK\1\2", 46);
  const std::string_view name = slice(directory, entry.size(), number(entry, 28, 2));
  const std::string_view extras = slice(directory, entry.size() + name.size(), number(entry, 30, 2));
  directory.remove_prefix(
      slice(directory, 0, entry.size() + name.size() + extras.size() + number(entry, 32, 2)).size());

  std::size_t wide_fields = 0;
  const auto wide = [&](std::size_t offset) {
    const std::uint64_t value = number(entry, offset, 4);
    return value == kLarger ? number(zip64_fields(extras), 8 * wide_fields++, 8) : value;
  };
  const std::uint64_t size = wide(24);
  const std::uint64_t stored_size = wide(20);
  const std::uint64_t start = wide(42);

  const std::uint64_t method = number(entry, 10, 2);
  if ((number(entry, 8, 2) & 1) != 0 || (method != 0 && method != 8)) {
    fail("'{}' is encrypted, or compressed with something other than deflate; save it with numpy.savez",
         name);
  }
  const std::string_view local = record(archive, start, "PK\3\4", 30);
  const std::uint64_t data = start + local.size() + number(local, 26, 2) + number(local, 28, 2);
  constexpr std::uint64_t kBestDeflateRatio = 1032;
  if (method == 0 ? size != stored_size : size / kBestDeflateRatio > stored_size) fail_damaged();
  return {name, slice(archive, data, stored_size), size, static_cast<std::uint32_t>(number(entry, 16, 4)),
          method == 8};
}

}  // namespace

std::vector<ZipMember> zip_members(std::string_view archive) {
  std::vector<ZipMember> members;
  for (std::string_view directory = central_directory(archive); !directory.empty();) {
    members.push_back(next_member(archive, directory));
  }
  return members;
}

void check_stored_member(const ZipMember& member) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(member.stored.data());
  if (crc32_gzip_refl(0, bytes, member.stored.size()) != member.crc) fail_damaged();
}

void inflate_member(const ZipMember& member, const std::function<void(std::string_view)>& take) {
  constexpr std::size_t kStep = 1 << 18;
  const auto state = std::make_unique<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_GZIP_NO_HDR;
  Buffer<char> part(kStep);
  std::string_view rest = member.stored;
  std::uint64_t total = 0;
  while (state->block_state != ISAL_BLOCK_FINISH) {
    const std::size_t offered = std::min(rest.size(), kStep);
    state->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(rest.data()));
    state->avail_in = offered;
    state->next_out = reinterpret_cast<std::uint8_t*>(part.data());
    state->avail_out = kStep;
    if (isal_inflate(state.get()) != ISAL_DECOMP_OK) fail_damaged();
    const std::size_t made = kStep - state->avail_out;
    const bool stuck = made == 0 && state->avail_in == offered && state->block_state != ISAL_BLOCK_FINISH;
    rest.remove_prefix(offered - state->avail_in);
    total += made;
    if (stuck || total > member.size) fail_damaged();
    take({part.data(), made});
  }
  if (total != member.size || state->crc != member.crc) fail_damaged();
}

}  // namespace tessera

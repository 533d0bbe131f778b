// A zip archive of npy files.
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <memory>

#include "base/buffer.h"
#include "base/error.h"
#include "tensor/formats.h"
#include "tensor/zip.h"

namespace tessera {
namespace {

constexpr std::uint64_t kMaxSmallBytes = 16 << 20;

Tensor inflate_to_memory(const ZipMember& member) {
  const auto bytes = std::make_shared<Buffer<char>>();
  inflate_member(member, [&](std::string_view part) { bytes->append(part); });
  Tensor tensor = read_npy({bytes->data(), bytes->size()});
  tensor.owner = bytes;
  return tensor;
}

// A mapped file without a name can be paged out like any input, so the array may be larger than memory.
Tensor inflate_to_file(const ZipMember& member) {
  const char* folder = std::getenv("TMPDIR");
  std::string path = std::string(folder != nullptr && *folder != '\0' ? folder : "/tmp") + "/tessera-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0) fail_errno(path, "create (in $TMPDIR)");
  const std::shared_ptr<void> closer(nullptr, [descriptor](void*) { close(descriptor); });
  unlink(path.c_str());

  inflate_member(member, [&](std::string_view part) {
    while (!part.empty()) {
      const ssize_t written = write(descriptor, part.data(), part.size());
      if (written < 0 && errno != EINTR) fail_errno(path, "write (in $TMPDIR)");
      if (written > 0) part.remove_prefix(written);
    }
  });
  void* start = mmap(nullptr, member.size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED) fail_errno(path, "map");
  const std::shared_ptr<void> mapping(start, [size = member.size](void* address) { munmap(address, size); });
  Tensor tensor = read_npy({static_cast<const char*>(start), member.size});
  tensor.owner = mapping;
  return tensor;
}

Tensor read_member(const ZipMember& member) {
  const bool is_small = member.size <= kMaxSmallBytes;
  if (member.deflated) return is_small ? inflate_to_memory(member) : inflate_to_file(member);
  // A shard reads only its own rows of a large array, and a checksum would make it read them all.
  if (is_small) check_stored_member(member);
  return read_npy(member.stored);
}

}  // namespace

ArrayIndex index_npz(std::string_view bytes) {
  constexpr std::string_view kSuffix = ".npy";
  ArrayIndex index;
  for (const ZipMember& member : zip_members(bytes)) {
    if (member.name.ends_with("data.pkl")) refuse_pickle();  // what torch.save writes
    if (!member.name.ends_with(kSuffix)) continue;
    const std::string name(member.name.substr(0, member.name.size() - kSuffix.size()));
    index[name] = [member] { return read_member(member); };
  }
  return index;
}

}  // namespace tessera

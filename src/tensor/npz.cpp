// A zip archive of npy files.
#include <memory>

#include "base/buffer.h"
#include "base/error.h"
#include "base/input_file.h"
#include "base/temporary_file.h"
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
  TemporaryFile file;
  std::uint64_t size = 0;
  inflate_member(member, [&](std::string_view part) {
    file.write_at(size, part);
    size += part.size();
  });
  const auto mapping = std::make_shared<MappedFile>(file.path());
  Tensor tensor = read_npy(mapping->bytes());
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

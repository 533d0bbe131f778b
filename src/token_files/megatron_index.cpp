#include "token_files/megatron_index.h"

#include <sys/stat.h>

#include <cstring>

#include "base/error.h"

namespace tessera {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMagic = "MMIDIDX\0\0"sv;
constexpr std::uint64_t kVersion = 1;
constexpr std::uint64_t kHeaderSize = kMagic.size() + 8 + 1 + 8 + 8;

enum TypeCode : std::uint8_t {
  kU8 = 1,
  kI8 = 2,
  kI16 = 3,
  kI32 = 4,
  kI64 = 5,
  kU16 = 8,
  kU32 = 9,
  kU64 = 10
};

template <class T>
std::string_view bytes_of(const T& value) {
  return as_bytes(std::span(&value, 1));
}

template <class T>
T take(ByteStream& stream) {
  T value;
  if (stream.buffered().size() < sizeof value) stream.fill();
  if (stream.peek(sizeof value).size() < sizeof value) {
    fail("{}: the index is cut short; fetch or make the file again", stream.name());
  }
  std::memcpy(&value, stream.buffered().data(), sizeof value);
  stream.skip(sizeof value);
  return value;
}

}  // namespace

bool is_megatron_index(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 && errno != ENOENT && errno != ELOOP) fail_errno(path, "open");
  return S_ISREG(status.st_mode) && FileStream(std::make_shared<InputFile>(path), {}).starts_with(kMagic);
}

void MegatronIndexWriter::add_document(std::int32_t tokens) {
  if (tokens != 0) {
    lengths_.append(bytes_of(tokens));
    ++sequences_;
  }
  running_counts_.append(bytes_of(sequences_));
  ++documents_;
}

void MegatronIndexWriter::write_to(OutputFile& file) const {
  const auto write = [&](std::string_view bytes) { file.write(bytes); };
  std::string header(kMagic);
  header.append(bytes_of(kVersion))
      .append(bytes_of(dtype_ == TokenDtype::u16   ? kU16
                       : dtype_ == TokenDtype::u32 ? kI32
                                                   : kI64));
  write(header.append(bytes_of(sequences_)).append(bytes_of(documents_ + 1)));
  lengths_.replay(write);

  std::uint64_t offset = 0;
  Buffer<std::uint64_t> offsets;
  lengths_.replay([&](std::string_view lengths) {
    offsets.clear();
    for (std::uint32_t length = 0; !lengths.empty(); lengths.remove_prefix(sizeof length)) {
      std::memcpy(&length, lengths.data(), sizeof length);
      offsets.push_back(offset);
      offset += std::uint64_t{length} * size_of(dtype_);
    }
    write(as_bytes(std::span(offsets)));
  });
  write(bytes_of(std::uint64_t{0}));
  running_counts_.replay(write);
}

MegatronIndexReader::MegatronIndexReader(const std::string& path) {
  const auto file = std::make_shared<InputFile>(path);
  FileStream header(file, {});
  if (!header.starts_with(kMagic)) fail("{}: this is not a Megatron index; check the path", path);
  header.skip(kMagic.size());
  if (const auto version = take<std::uint64_t>(header); version != kVersion) {
    fail("{}: version {} of Megatron's index is not known; write it as version {}", path, version, kVersion);
  }
  const auto type = take<std::uint8_t>(header);
  id_size_ = type == kU8 || type == kI8     ? 1
             : type == kI16 || type == kU16 ? 2
             : type == kI32 || type == kU32 ? 4
                                            : 8;
  is_signed_ = type != kU8 && type < kU16;
  if (id_size_ == 8 && type != kI64 && type != kU64)
    fail("{}: type {} is not one of token ids; check the path", path, type);

  sequences_ = take<std::uint64_t>(header);
  // fairseq's index is the same without the documents, and so without their number in the header.
  const std::uint64_t size = file->size().value_or(0);
  const bool is_fairseq = sequences_ <= size / 12 && size == kHeaderSize - 8 + 12 * sequences_;
  const std::uint64_t start = is_fairseq ? kHeaderSize - 8 : kHeaderSize;
  const auto counts = is_fairseq ? 0 : take<std::uint64_t>(header);
  const std::uint64_t room = std::max(size, start) - start;
  if (sequences_ > room / 12 || counts > (room - 12 * sequences_) / 8) {
    fail("{}: the index is cut short; fetch or make the file again", path);
  }
  lengths_ = std::make_unique<FileStream>(file, ReadWatchers(), start);
  offsets_ = std::make_unique<FileStream>(file, ReadWatchers(), start + 4 * sequences_);
  documents_left_ = sequences_;
  // Pythia's index lists no documents either.
  if (is_fairseq || counts == 1) return;
  running_counts_ = std::make_unique<FileStream>(file, ReadWatchers(), start + 12 * sequences_);
  if (counts == 0 || take<std::uint64_t>(*running_counts_) != 0) fail_damaged();
  documents_left_ = counts - 1;
}

std::optional<std::uint64_t> MegatronIndexReader::next_document() {
  if (documents_left_ == 0) {
    if (next_sequence_ != sequences_) fail_damaged();
    return std::nullopt;
  }
  --documents_left_;
  const auto end = running_counts_ ? take<std::uint64_t>(*running_counts_) : next_sequence_ + 1;
  if (end < next_sequence_ || end > sequences_) fail_damaged();
  std::uint64_t tokens = 0;
  for (; next_sequence_ < end; ++next_sequence_) {
    const auto length = take<std::int32_t>(*lengths_);
    if (length < 0 || take<std::int64_t>(*offsets_) != static_cast<std::int64_t>(next_offset_))
      fail_damaged();
    tokens += length;
    next_offset_ += length * id_size_;
  }
  return tokens;
}

void MegatronIndexReader::fail_damaged() const {
  fail("{}: sequence {}: the index is damaged; fetch or make the file again", lengths_->name(),
       next_sequence_);
}

}  // namespace tessera

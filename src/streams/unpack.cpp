#include "streams/unpack.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "base/error.h"
#include "base/text.h"

namespace tessera {
namespace {

constexpr std::string_view kGzipMagic = "\x1F\x8B";
constexpr std::string_view kZstdMagic = "\x28\xB5\x2F\xFD";

// A file may also begin with a skippable frame, as pzstd's do, and those have 16 magic numbers.
bool starts_with_zstd(ByteStream& stream) {
  if (stream.starts_with(kZstdMagic)) return true;
  const std::string_view first = stream.peek(1);
  return !first.empty() && (first[0] & 0xF0) == 0x50 &&
         stream.starts_with(std::string{first[0], 0x2A, 0x4D, 0x18});
}

[[noreturn]] void fail_archive(const ByteStream& stream, std::string_view kind, std::string_view problem) {
  fail("{}: the {} data {}; fetch or make the file again", stream.name(), kind, problem);
}

class GzipStream : public FilterStream {
 public:
  explicit GzipStream(std::unique_ptr<ByteStream> source) : FilterStream(std::move(source)) {}

 private:
  std::size_t produce(std::span<char> into) override {
    while (in_member_ || start_member()) {
      const std::string_view input = source_->buffered();
      state_.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(input.data()));
      state_.avail_in = input.size();
      state_.next_out = reinterpret_cast<std::uint8_t*>(into.data());
      state_.avail_out = into.size();
      if (isal_inflate(&state_) != ISAL_DECOMP_OK) fail_archive(*this, "gzip", "is damaged");
      source_->skip(input.size() - state_.avail_in);
      in_member_ = state_.block_state != ISAL_BLOCK_FINISH;
      if (state_.avail_out != into.size()) return into.size() - state_.avail_out;
      if (in_member_ && !source_->fill()) fail_archive(*this, "gzip", "is cut short");
    }
    return 0;
  }

  bool start_member() {
    while (source_->peek(1).starts_with('\0')) source_->skip(1);  // padding to a block, which gzip allows
    if (source_->buffered().empty()) return false;
    if (!source_->starts_with(kGzipMagic)) fail_archive(*this, "gzip", "is followed by other bytes");
    skip_header();
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
    in_member_ = true;
    return true;
  }

  // isal_inflate() loses its place in a header that arrives in parts.
  void skip_header() {
    constexpr int kHasChecksum = 2, kHasExtra = 4, kHasName = 8, kHasComment = 16, kReserved = 0xE0,
                  kDeflate = 8;
    skip_bytes(kGzipMagic.size());
    if (take_byte() != kDeflate) fail_archive(*this, "gzip", "is damaged");
    const int flags = take_byte();
    if ((flags & kReserved) != 0) fail_archive(*this, "gzip", "is damaged");
    skip_bytes(6);
    if ((flags & kHasExtra) != 0) {
      const int low = take_byte();
      skip_bytes(low | take_byte() << 8);
    }
    for (const int text : {kHasName, kHasComment}) {
      while ((flags & text) != 0 && take_byte() != 0) continue;
    }
    if ((flags & kHasChecksum) != 0) skip_bytes(2);
  }

  int take_byte() {
    if (source_->peek(1).empty()) fail_archive(*this, "gzip", "is cut short");
    const int byte = static_cast<unsigned char>(source_->buffered().front());
    source_->skip(1);
    return byte;
  }

  void skip_bytes(std::size_t count) {
    while (count-- != 0) take_byte();
  }

  inflate_state state_;
  bool in_member_ = false;
};

class ZstdStream : public FilterStream {
 public:
  explicit ZstdStream(std::unique_ptr<ByteStream> source) : FilterStream(std::move(source)) {
    if (!state_) throw std::bad_alloc();
    // Dumps made with --long=31 are common. The window's memory is touched only as it fills.
    ZSTD_DCtx_setParameter(state_.get(), ZSTD_d_windowLogMax, 31);
  }

 private:
  std::size_t produce(std::span<char> into) override {
    while (in_frame_ || !source_->peek(1).empty()) {
      ZSTD_inBuffer input{source_->buffered().data(), source_->buffered().size(), 0};
      ZSTD_outBuffer output{into.data(), into.size(), 0};
      const std::size_t result = ZSTD_decompressStream(state_.get(), &output, &input);
      if (ZSTD_isError(result) != 0) fail_with(result);
      source_->skip(input.pos);
      in_frame_ = result != 0;
      if (output.pos != 0) return output.pos;
      if (in_frame_ && source_->buffered().empty() && !source_->fill(ZSTD_DStreamInSize())) {
        fail_archive(*this, "zstd", "is cut short");
      }
    }
    return 0;
  }

  // Not every failure is the file's fault.
  [[noreturn]] void fail_with(std::size_t result) const {
    switch (ZSTD_getErrorCode(result)) {
      case ZSTD_error_memory_allocation:
        fail("{}: out of memory for the zstd window; raise the memory limit, or unpack it first", name());
      case ZSTD_error_frameParameter_windowTooLarge:
        fail("{}: the zstd window is over the limit of 2 GiB; compress it with zstd --long=31 or less",
             name());
      case ZSTD_error_dictionary_wrong:
        fail("{}: the zstd data needs a dictionary; unpack it with zstd -d -D DICTIONARY", name());
      default:
        fail_archive(*this, "zstd", fmt::format("is damaged ({})", ZSTD_getErrorName(result)));
    }
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> state_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool in_frame_ = false;
};

std::string last_extension(std::string_view path) {
  const std::size_t dot = path.find_last_of("./");
  return lowered(dot != std::string_view::npos && path[dot] == '.' ? path.substr(dot) : "");
}

}  // namespace

std::unique_ptr<ByteStream> unpacked(std::unique_ptr<ByteStream> stream) {
  // Downloads are sometimes compressed twice, and an archive can be made to contain itself.
  constexpr int kMaxLayers = 4;
  for (int layers = 0; layers <= kMaxLayers; ++layers) {
    if (stream->starts_with(kGzipMagic)) {
      stream = std::make_unique<GzipStream>(std::move(stream));
    } else if (starts_with_zstd(*stream)) {
      stream = std::make_unique<ZstdStream>(std::move(stream));
    } else {
      return stream;
    }
  }
  fail("{}: compressed more than {} times over; unpack it first", stream->name(), kMaxLayers);
}

bool has_compressed_name(std::string_view path) {
  const std::string extension = last_extension(path);
  return extension == ".gz" || extension == ".gzip" || extension == ".zst" || extension == ".zstd";
}

std::string content_extension(std::string_view path) {
  return last_extension(has_compressed_name(path) ? path.substr(0, path.rfind('.')) : path);
}

bool has_json_name(std::string_view path) {
  const std::string extension = content_extension(path);
  return extension == ".jsonl" || extension == ".ndjson" || extension == ".json";
}

bool has_csv_name(std::string_view path) {
  const std::string extension = content_extension(path);
  return extension == ".csv" || extension == ".tsv";
}

std::optional<std::uint64_t> declared_unpacked_size(const InputFile& file) {
  std::array<char, 18> head{};  // the longest zstd header, and the shortest gzip file
  const std::uint64_t size = file.size().value_or(0);
  if (size < head.size()) return std::nullopt;
  file.read_at(0, head);
  const std::string_view start(head.data(), head.size());
  if (start.starts_with(kGzipMagic)) {
    std::uint32_t declared = 0;
    file.read_at(size - sizeof declared, {reinterpret_cast<char*>(&declared), sizeof declared});
    return declared;
  }
  const unsigned long long declared = ZSTD_getFrameContentSize(head.data(), head.size());
  if (!start.starts_with(kZstdMagic) || declared >= ZSTD_CONTENTSIZE_ERROR) return std::nullopt;
  return declared;
}

}  // namespace tessera

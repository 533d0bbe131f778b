#include "streams/text_stream.h"

#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/utf8.h"
#include "streams/unpack.h"

namespace tessera {
namespace {

using namespace std::string_view_literals;

struct Container {
  std::string_view kind;
  std::string_view magic;
  std::string_view extension;
  std::string_view conversion;  // {0} is the file
};

// A table gets here only where its name hid it: in a folder, or inside an archive.
constexpr std::string_view kRenameToArrow = "mv '{0}' '{0}.arrow'";
constexpr std::string_view kFromUtf32 = "iconv -f UTF-32 -t UTF-8 '{0}'";

constexpr Container kTar = {"a tar archive", "ustar", ".tar", "tar -xf '{0}'"};
constexpr std::size_t kTarMagicOffset = 257;

constexpr Container kContainers[] = {
    {"Parquet", "PAR1\x15", ".parquet", "mv '{0}' '{0}.parquet'"},
    {"Arrow", "ARROW1", ".arrow", kRenameToArrow},
    {"a zip archive", "PK\x03\x04", ".zip", "unzip '{0}'"},
    {"a zip archive", "PK\x05\x06", ".zip", "unzip '{0}'"},
    {"xz data", "\xFD\x37zXZ", ".xz", "xz -dk '{0}'"},
    {"bzip2 data", "BZh", ".bz2", "bzip2 -dk '{0}'"},
    {"lz4 data", "\x04\x22\x4D\x18", ".lz4", "lz4 -d '{0}'"},
    {"a 7z archive", "7z\xBC\xAF\x27\x1C", ".7z", "7z x '{0}'"},
    {"UTF-32", "\xFF\xFE\0\0"sv, ".txt", kFromUtf32},
    {"UTF-32", "\0\0\xFE\xFF"sv, ".txt", kFromUtf32},
};

// Some magic numbers are plain words, with which a text may begin too.
bool looks_binary(std::string_view head) {
  head = head.substr(0, 64);
  const bool has_controls =
      std::any_of(head.begin(), head.end(), [](unsigned char c) { return c < '\t' || (c > '\r' && c < 27); });
  return has_controls || utf8::find_invalid(head) < std::max<std::size_t>(head.size(), 3) - 3;
}

[[noreturn]] void refuse(const ByteStream& stream, const Container& container) {
  const std::string file = stream.name() == input_name("-") ? "FILE" : stream.name();
  fail("{}: this is {}, not UTF-8 text; convert it with: {}", stream.name(), container.kind,
       fmt::format(fmt::runtime(container.conversion), file));
}

void refuse_containers(ByteStream& stream) {
  for (const Container& container : kContainers) {
    if (!stream.starts_with(container.magic)) continue;
    if (looks_binary(stream.peek(16)) || content_extension(stream.name()) == container.extension) {
      refuse(stream, container);
    }
  }
  // An Arrow stream begins with a marker and the length of its schema.
  if (stream.starts_with("\xFF\xFF\xFF\xFF") && stream.peek(8).size() >= 8 && stream.buffered()[7] == '\0') {
    refuse(stream, {"Arrow", "", "", kRenameToArrow});
  }
  // A tar header pads its first field with zeros, so text on a slow pipe is not kept waiting here.
  if (stream.buffered().substr(0, kTarMagicOffset).find('\0') != std::string_view::npos) {
    const std::string_view head = stream.peek(kTarMagicOffset + kTar.magic.size());
    if (head.substr(std::min(kTarMagicOffset, head.size())).starts_with(kTar.magic)) refuse(stream, kTar);
  }
}

class Utf16Stream : public FilterStream {
 public:
  Utf16Stream(std::unique_ptr<ByteStream> source, bool big_endian, bool strict)
      : FilterStream(std::move(source)),
        converter_(iconv_open("UTF-8", big_endian ? "UTF-16BE" : "UTF-16LE")),
        strict_(strict) {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1) fail_errno(name(), "convert from UTF-16");
    consume(2);
  }
  ~Utf16Stream() override { iconv_close(converter_); }

 private:
  std::size_t produce(std::span<char> into) override {
    while (converted_.empty() && !source_->peek(1).empty()) convert();
    const std::size_t count = converted_.copy(into.data(), into.size());
    converted_.remove_prefix(count);
    return count;
  }

  void convert() {
    const std::string_view input = source_->buffered();
    char* in = const_cast<char*>(input.data());
    std::size_t left = input.size();
    std::size_t room = 2 * left;
    char* out = storage_.room(room);
    iconv(converter_, &in, &left, &out, &room);
    converted_ = {storage_.data(), out};
    consume(input.size() - left);
    if (!converted_.empty() || (errno == EINVAL && source_->fill())) return;
    if (left < 2)
      fail("{}: byte {}: the UTF-16 text is cut short; fetch or make the file again", name(), offset_);
    if (strict_)
      fail("{}: byte {}: invalid UTF-16; use {}", name(), offset_, setting("invalid_utf8", "replace"));
    converted_ = utf8::kReplacement;
    consume(2);
  }

  void consume(std::size_t count) {
    source_->skip(count);
    offset_ += count;
  }

  iconv_t converter_;
  bool strict_;
  std::uint64_t offset_ = 0;
  Buffer<char> storage_;
  std::string_view converted_;
};

}  // namespace

TextStream open_text(std::unique_ptr<ByteStream> stored, bool strict) {
  const ByteStream* original = stored.get();
  TextStream text{unpacked(std::move(stored))};
  refuse_containers(*text.bytes);
  const bool big_endian = text.bytes->starts_with("\xFE\xFF");
  if (big_endian || text.bytes->starts_with("\xFF\xFE")) {
    text.bytes = std::make_unique<Utf16Stream>(std::move(text.bytes), big_endian, strict);
  } else if (text.bytes->starts_with(utf8::kByteOrderMark)) {
    text.mark_bytes = utf8::kByteOrderMark.size();
    text.bytes->skip(text.mark_bytes);
  }
  text.is_verbatim = text.bytes.get() == original;
  return text;
}

}  // namespace tessera

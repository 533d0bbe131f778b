#include "streams/text_stream.h"

#include <algorithm>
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

constexpr std::string_view kFromArrow =
    "python -c \"import datasets; datasets.Dataset.from_file('{0}').to_json('out.jsonl')\"";
constexpr std::string_view kFromFeather =
    "python -c \"import pandas; pandas.read_feather('{0}').to_json('out.jsonl', orient='records', "
    "lines=True)\"";
constexpr std::string_view kFromParquet =
    "python -c \"import pandas; pandas.read_parquet('{0}').to_json('out.jsonl', orient='records', "
    "lines=True)\"";
constexpr std::string_view kFromUtf32 = "iconv -f UTF-32 -t UTF-8 '{0}'";

constexpr Container kTar = {"a tar archive", "ustar", ".tar", "tar -xf '{0}'"};
constexpr std::size_t kTarMagicOffset = 257;

constexpr Container kContainers[] = {
    {"Parquet", "PAR1", ".parquet", kFromParquet},
    {"Arrow", "ARROW1", ".arrow", kFromFeather},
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
    refuse(stream, {"Arrow", "", "", kFromArrow});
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
      : FilterStream(std::move(source)), high_byte_(big_endian ? 0 : 1), strict_(strict) {
    consume(2);
  }

 private:
  std::size_t produce(std::span<char> into) override {
    if (given_ == converted_.size()) {
      converted_.clear();
      given_ = 0;
      if (source_->peek(1).empty()) return 0;
      do {
        utf8::append(converted_, take_character());
      } while (source_->buffered().size() >= 2);
    }
    const std::size_t count = converted_.copy(into.data(), into.size(), given_);
    given_ += count;
    return count;
  }

  char32_t take_character() {
    if (source_->peek(2).size() < 2) {
      fail("{}: byte {}: the UTF-16 text is cut short; fetch or make the file again", name(), offset_);
    }
    const char32_t first = unit(0);
    if ((first & 0xF800) != 0xD800) return consume(2), first;
    if (first < 0xDC00 && source_->peek(4).size() >= 4 && (unit(2) & 0xFC00) == 0xDC00) {
      const char32_t code = 0x10000 + ((first & 0x3FF) << 10 | (unit(2) & 0x3FF));
      return consume(4), code;
    }
    if (strict_) fail("{}: byte {}: invalid UTF-16; use --invalid-utf8 replace", name(), offset_);
    return consume(2), U'\uFFFD';
  }

  char32_t unit(std::size_t at) const {
    const auto* bytes = reinterpret_cast<const unsigned char*>(source_->buffered().data() + at);
    return bytes[high_byte_] << 8 | bytes[1 - high_byte_];
  }

  void consume(std::size_t count) {
    source_->skip(count);
    offset_ += count;
  }

  int high_byte_;
  bool strict_;
  std::uint64_t offset_ = 0;
  std::string converted_;
  std::size_t given_ = 0;
};

}  // namespace

TextStream open_text(std::unique_ptr<ByteStream> stored, const InputOptions& options) {
  if (options.binary) return {std::move(stored)};
  const ByteStream* original = stored.get();
  TextStream text{unpacked(std::move(stored))};
  refuse_containers(*text.bytes);
  const bool big_endian = text.bytes->starts_with("\xFE\xFF");
  if (big_endian || text.bytes->starts_with("\xFF\xFE")) {
    text.bytes = std::make_unique<Utf16Stream>(std::move(text.bytes), big_endian,
                                               options.invalid_utf8 == InvalidUtf8::error);
  } else if (text.bytes->starts_with(utf8::kByteOrderMark)) {
    text.mark_bytes = utf8::kByteOrderMark.size();
    text.bytes->skip(text.mark_bytes);
  }
  text.is_verbatim = text.bytes.get() == original;
  return text;
}

}  // namespace tessera

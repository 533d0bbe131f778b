#include "corpus/json_string.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/simd.h"
#include "corpus/json_escape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "corpus/json_string.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kBlock = 64;
constexpr hn::CappedTag<std::uint8_t, kBlock> kBytes;

HWY_INLINE std::uint64_t find_backslashes(const char* block) {
  std::uint64_t found = 0;
  for (std::size_t i = 0; i < kBlock; i += hn::Lanes(kBytes)) {
    std::uint64_t bits = 0;
    const auto bytes = hn::LoadU(kBytes, reinterpret_cast<const std::uint8_t*>(block + i));
    hn::StoreMaskBits(kBytes, hn::Eq(bytes, hn::Set(kBytes, '\\')), reinterpret_cast<std::uint8_t*>(&bits));
    found |= bits << i;
  }
  return found;
}

HWY_INLINE void copy_block(const char* from, char* to) {
  for (std::size_t i = 0; i < kBlock; i += hn::Lanes(kBytes)) {
    const auto bytes = hn::LoadU(kBytes, reinterpret_cast<const std::uint8_t*>(from + i));
    hn::StoreU(bytes, kBytes, reinterpret_cast<std::uint8_t*>(to + i));
  }
}

// Source code has an escape every 30 bytes or so. Searching anew after each would make one long chain of
// loads; here one search serves a whole block, and every copy is a block too, however little of it is needed.
char* unescape(PaddedText content, char* out) {
  const char* in = content.data();
  const char* const end = in + content.size();
  while (in < end) {
    const char* const block = in;
    const std::size_t size = std::min<std::size_t>(kBlock, end - block);
    for (std::uint64_t left = find_backslashes(block) & ~0ULL >> (kBlock - size); left != 0;
         left &= left - 1) {
      const char* const backslash = block + std::countr_zero(left);
      if (backslash < in) continue;  // part of the escape before
      copy_block(in, out);
      out += backslash - in;
      in = backslash;
      if (!json::unescape_one(in, end, out)) return nullptr;
    }
    if (in >= block + size) continue;
    copy_block(in, out);
    out += block + size - in;
    in = block + size;
  }
  return out;
}

}  // namespace
}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {

UnescapeKernel unescape_json_kernel(CpuLevel level) { return TESSERA_KERNEL(level, unescape); }

char* unescape_json_plain(PaddedText content, char* out) {
  const char* const end = content.data() + content.size();
  for (const char* in = content.data(); in < end;) {
    if (*in != '\\') {
      *out++ = *in++;
    } else if (!json::unescape_one(in, end, out)) {
      return nullptr;
    }
  }
  return out;
}

void append_json_escaped(Buffer<char>& out, std::string_view text) {
  constexpr std::size_t kLongestEscape = 6;
  char* end = out.room(kLongestEscape * text.size());
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte >= ' ' && c != '"' && c != '\\') [[likely]] {
      *end++ = c;
    } else if (const std::size_t which = json::kEscaped.find(c); which != std::string_view::npos) {
      *end++ = '\\';
      *end++ = json::kEscapeLetters[which];
    } else {
      end = std::copy_n("\\u00", 4, end);
      *end++ = json::kHexDigits[byte >> 4];
      *end++ = json::kHexDigits[byte & 15];
    }
  }
  out.set_end(end);
}

}  // namespace tessera
#endif

#include "records/json/json_string.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "base/simd.h"
#include "records/json/json_escape.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "records/json/json_string.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kBlock = 64;
constexpr hn::CappedTag<std::uint8_t, kBlock> kBytes;

HWY_INLINE auto load(const char* at) { return hn::LoadU(kBytes, reinterpret_cast<const std::uint8_t*>(at)); }

// A bit for each byte of the block for which `test` holds.
template <class Test>
HWY_INLINE std::uint64_t bits_where(const char* block, Test test) {
  std::uint64_t found = 0;
  for (std::size_t i = 0; i < kBlock; i += hn::Lanes(kBytes)) {
    std::uint64_t bits = 0;
    hn::StoreMaskBits(kBytes, test(load(block + i)), reinterpret_cast<std::uint8_t*>(&bits));
    found |= bits << i;
  }
  return found;
}

// The backslashes that begin an escape: every other one of each run. Subtracting a run from the same run
// moved up by one and filled with the odd positions leaves a pattern that alternates from the run's own
// start.
HWY_INLINE std::uint64_t escape_starts(std::uint64_t backslashes) {
  constexpr std::uint64_t kOdd = 0xAAAAAAAAAAAAAAAA;
  return (((backslashes << 1 | kOdd) - backslashes) ^ kOdd) & backslashes;
}

// The common letters fall in different places of a table of 16 when their two halves are xored.
template <class Vector>
HWY_INLINE Vector look_up_letter(const std::array<std::uint8_t, 16>& table, Vector bytes) {
  const Vector index = hn::And(hn::Xor(bytes, hn::ShiftRight<4>(bytes)), hn::Set(kBytes, 15));
  return hn::TableLookupBytes(hn::LoadDup128(kBytes, table.data()), index);
}

// Turns the letter of each escape into its value, then squeezes the backslashes out, eight bytes at a time.
HWY_INLINE char* replace_letters(const char* block, std::uint64_t starts, std::size_t size, char* out) {
  alignas(kBlock) std::uint8_t replaced[kBlock];
  for (std::size_t i = 0; i < kBlock; i += hn::Lanes(kBytes)) {
    const std::uint64_t letters = starts << 1 >> i;
    const auto is_letter = hn::LoadMaskBits(kBytes, reinterpret_cast<const std::uint8_t*>(&letters));
    const auto bytes = load(block + i);
    hn::Store(hn::IfThenElse(is_letter, look_up_letter(json::kCommonValues, bytes), bytes), kBytes,
              replaced + i);
  }
  constexpr hn::CappedTag<std::uint8_t, 8> kEight;
  auto* end = reinterpret_cast<std::uint8_t*>(out);
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kBlock; i += 8) {
    const auto dropped = static_cast<std::uint8_t>(starts >> i);
    const auto order = hn::LoadU(kEight, json::kSqueezeOrders[dropped].data());
    hn::StoreU(hn::TableLookupBytes(hn::LoadU(kEight, replaced + i), order), kEight, end);
    end += 8 - hwy::PopCount(dropped);
  }
  return out + size - hwy::PopCount(starts);
}

// Source code has an escape every dozen bytes, at places that no branch predictor can guess. So a block with
// only \n, \t, \r, \", \\ and \/ takes no branch at all, and only others go an escape at a time.
char* unescape(PaddedText content, char* out) {
  const char* in = content.data();
  const char* const end = in + content.size();
  while (in < end) {
    const char* const block = in;
    const std::size_t size = std::min<std::size_t>(kBlock, end - block);
    const std::uint64_t inside = ~0ULL >> (kBlock - size);
    const std::uint64_t starts = escape_starts(
        inside & bits_where(block, [](auto bytes) HWY_ATTR { return hn::Eq(bytes, hn::Set(kBytes, '\\')); }));
    const std::uint64_t common = inside & bits_where(block, [](auto bytes) HWY_ATTR {
                                   return hn::Eq(bytes, look_up_letter(json::kCommonLetters, bytes));
                                 });
    if ((starts << 1 & ~common) == 0) {
      // An escape that begins in the last byte is left to the next block.
      const std::size_t done = size - (starts >> 63);
      out = replace_letters(block, starts << 1 >> 1, done, out);
      in += done;
      continue;
    }
    for (std::uint64_t left = starts; left != 0; left &= left - 1) {
      const char* const backslash = block + std::countr_zero(left);
      if (backslash < in) continue;  // the second half of a surrogate pair
      std::memcpy(out, in, kBlock);
      out += backslash - in;
      in = backslash;
      if (!json::unescape_one(in, end, out)) return nullptr;
    }
  }
  return out;
}

#else
char* unescape(PaddedText content, char* out) { return unescape_json_plain(content, out); }
#endif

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

}  // namespace tessera
#endif

// The vector splitter: classifies 64 bytes at a time, and turns the starts of block_rules.h into batches.
// Its plain twin is piece_end().
#include <array>
#include <bit>

#include "base/simd.h"
#include "tokenize/split/block_rules.h"
#include "tokenize/split/splitter.h"
#include "tokenize/unicode.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tokenize/split/vector_split.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tessera::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kBlock = 64;

// 64 bytes of text, asked for the bits of the bytes in a range.
struct Block {
  const char* text;

  HWY_INLINE std::uint64_t between(int least, int most, int ignored_bits = 0) const {
    const hn::CappedTag<std::int8_t, kBlock> d;
    const auto splat = [&](int value) { return hn::Set(d, static_cast<std::int8_t>(value)); };
    std::uint64_t bits = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kBlock; i += hn::Lanes(d)) {
      const auto bytes =
          hn::Or(hn::LoadU(d, reinterpret_cast<const std::int8_t*>(text + i)), splat(ignored_bits));
      // Moving the range to the top of the signed bytes makes it one comparison.
      const auto inside = least == most
                              ? hn::Eq(bytes, splat(least))
                              : hn::Gt(hn::Add(bytes, splat(127 - most)), splat(126 - most + least));
      std::uint64_t part = 0;
      hn::StoreMaskBits(d, inside, reinterpret_cast<std::uint8_t*>(&part));
      bits |= part << i;
    }
    return bits;
  }
  HWY_INLINE std::uint64_t equal(int byte) const { return between(byte, byte); }
};

// Adds the characters beyond ASCII. The two scripts that fill most such text, Cyrillic and the CJK
// ideographs, are told by their bytes alone; any other character is looked up.
HWY_INLINE void classify_wide(std::string_view text, std::uint64_t high, ClassMasks& m) {
  const Block block{text.data()};
  const std::uint64_t continued = (block.between(0x80, 0xBF) & high) >> 1;
  const std::uint64_t d0 = block.equal(0xD0) & continued;
  const std::uint64_t capitals = d0 & block.between(0x80, 0xAF) >> 1;
  const std::uint64_t smalls =
      (d0 & ~capitals) | (block.equal(0xD1) & continued & block.between(0x80, 0x9F) >> 1);
  const std::uint64_t ideographs = block.between(0xE5, 0xE9) & continued & continued >> 1;

  std::array<std::uint64_t, 7> by_class{capitals * 0b11, smalls * 0b11, ideographs * 0b111};
  m.wide = by_class[0] | by_class[1] | by_class[2];
  m.tail = m.wide & continued << 1;
  for (std::uint64_t leads = high & ~m.wide & ~(continued << 1); leads != 0; leads &= leads - 1) {
    const int at = std::countr_zero(leads);
    const utf8::Char found = utf8::decode(text, at);
    const std::uint64_t bytes = ((std::uint64_t{1} << found.size) - 1) << at;
    by_class[static_cast<int>(unicode::class_of(found.code))] |= bytes;
    m.wide |= bytes;
    m.tail |= bytes & (bytes - 1);
  }
  const auto of = [&](unicode::Class kind) { return by_class[static_cast<int>(kind)]; };
  m.upper |= of(unicode::Class::upper);
  m.lower |= of(unicode::Class::lower);
  m.caseless = of(unicode::Class::caseless);
  m.mark = of(unicode::Class::mark);
  m.number |= of(unicode::Class::number);
  m.whitespace |= of(unicode::Class::whitespace);
}

// Masks that a pattern does not use are never computed: all of this is inlined into its rules.
template <Pattern pattern>
HWY_INLINE ClassMasks classify(std::string_view text) {
  const Block block{text.data()};
  ClassMasks m{};
  m.end = text.size() < kBlock ? std::uint64_t{1} << text.size() : 0;
  if (pattern == Pattern::o200k) {
    m.upper = block.between('A', 'Z');
    m.lower = block.between('a', 'z');
  } else {
    m.lower = block.between('a', 'z', 0x20);
  }
  m.number = block.between('0', '9');
  m.space = block.equal(' ');
  m.whitespace = m.space | block.between('\t', '\r');
  m.newline = block.equal('\n') | block.equal('\r');
  m.apostrophe = block.equal('\'');
  m.slash = block.equal('/');
  if (const std::uint64_t high = block.between(0x80, 0xFF) & (m.end - 1)) classify_wide(text, high, m);
  return m;
}

// Writes the positions of the set bits. It writes more than there are, to keep the branches predictable.
HWY_INLINE std::uint32_t* flatten(std::uint64_t bits, std::uint32_t base, std::uint32_t* out) {
  std::uint32_t* const end = out + hwy::PopCount(bits);
  const auto write = [&]<int count>() HWY_ATTR {
#pragma GCC unroll 20
    for (int i = 0; i < count; ++i, bits &= bits - 1) *out++ = base + std::countr_zero(bits);
  };
  write.template operator()<20>();
  while (bits != 0) write.template operator()<12>();
  return end;
}

// Vocabularies with GPT-2's pattern seldom merge two characters beyond ASCII. Taken apart, a sentence in
// Chinese that no cache has seen becomes a row of characters that the cache knows well. The pattern splits
// the rest of such a piece as it would the whole, so the next block may begin at any of these starts.
HWY_INLINE std::uint64_t starts_between_wide(const char* text, const ClassMasks& m, const BytePairs& seams) {
  std::uint64_t starts = m.wide & ~m.tail & m.tail << 1;
  for (std::uint64_t rest = starts; rest != 0; rest &= rest - 1) {
    const int at = std::countr_zero(rest);
    starts ^= std::uint64_t{seams.has(text + at - 1)} << at;
  }
  return starts;
}

template <Pattern pattern>
void split_blocks(PaddedText text, const BytePairs* seams, PieceSink& sink) {
  std::uint32_t bounds[kBatchPieces + kBlock];
  std::uint32_t* next = bounds;
  *next++ = 0;
  for (std::size_t at = 0; at < text.size();) {
    const ClassMasks masks = classify<pattern>({text.data() + at, text.size() - at});
    BlockStarts found = starts_in<pattern>(masks);
    if (pattern == Pattern::gpt2 && masks.wide != 0 && seams != nullptr) {
      found.starts |= starts_between_wide(text.data() + at, masks, *seams);
    }

    // The last bit would need the byte after the block; the rest is settled up to the first doubt.
    const std::uint64_t stops = found.doubtful | masks.end << 1 | std::uint64_t{1} << 63;
    std::uint64_t ends = (found.starts | masks.end) & (stops - 1) & ~stops & ~std::uint64_t{1};
    if (pattern != Pattern::gpt2 && ends != 0) {
      // An indent is settled only by what follows it.
      const std::uint64_t last = std::uint64_t{1} << (63 - std::countl_zero(ends));
      ends &= ~(last & masks.newline << 1 & masks.whitespace);
    }

    if (HWY_LIKELY(ends != 0)) {
      next = flatten(ends, at, next);
      at += 63 - std::countl_zero(ends);
    } else {
      *next++ = at = piece_end(pattern, text, at);
    }
    if (next > bounds + kBatchPieces - kBlock || at == text.size()) {
      sink.take({bounds, next});
      next = bounds;
      *next++ = at;
    }
  }
}

}  // namespace

HWY_FLATTEN void split_by_pattern(Pattern pattern, PaddedText text, const BytePairs* seams, PieceSink& sink) {
  switch (pattern) {
    case Pattern::gpt2:
      return split_blocks<Pattern::gpt2>(text, seams, sink);
    case Pattern::cl100k:
      return split_blocks<Pattern::cl100k>(text, seams, sink);
    case Pattern::llama3:
      return split_blocks<Pattern::llama3>(text, seams, sink);
    case Pattern::qwen2:
      return split_blocks<Pattern::qwen2>(text, seams, sink);
    case Pattern::o200k:
      return split_blocks<Pattern::o200k>(text, seams, sink);
  }
}

}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {
namespace {

class PatternSplitter final : public Splitter {
 public:
  PatternSplitter(Pattern pattern, CpuLevel level)
      : pattern_(pattern), kernel_(TESSERA_KERNEL(level, split_by_pattern)) {}

  void split(PaddedText text, PieceSink& sink) const override { kernel_(pattern_, text, seams_, sink); }
  void may_divide_except_at(const BytePairs& seams) override { seams_ = &seams; }

  std::size_t last_cut(std::string_view window) const override {
    return last_cut_where(window,
                          [&](char32_t before, char32_t after) { return is_cut(pattern_, before, after); });
  }

 private:
  Pattern pattern_;
  void (*kernel_)(Pattern, PaddedText, const BytePairs*, PieceSink&);
  const BytePairs* seams_ = nullptr;
};

}  // namespace

std::unique_ptr<Splitter> pattern_splitter(Pattern pattern, CpuLevel level) {
  return std::make_unique<PatternSplitter>(pattern, level);
}

}  // namespace tessera
#endif

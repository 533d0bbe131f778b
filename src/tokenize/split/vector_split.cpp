// The vector splitter: classifies 64 bytes at a time, and turns the starts of block_rules.h into batches.
// Its scalar reference is piece_end().
#include <array>
#include <bit>
#include <utility>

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

using Script = PatternRules::Script;
using Words = PatternRules::Words;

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

// The characters beyond ASCII in a block.
struct WideMasks {
  std::uint64_t upper, lower, caseless, mark, number, whitespace, script, unmatched, wide, tail;
};

// Cyrillic and most CJK ideographs are told by their bytes alone. The others are looked up in a loop for each
// length, which so has no branch to mispredict, and leave their class at their first byte.
template <Script script, bool has_unmatched, bool after_digits_step>
HWY_NOINLINE HWY_FLATTEN WideMasks classify_wide(std::string_view text, std::uint64_t high) {
  const Block block{text.data()};
  const std::uint64_t continued = (block.between(0x80, 0xBF) & high) >> 1;
  const std::uint64_t before_low = block.between(0x80, 0x9F) >> 1;
  const std::uint64_t overlong_or_surrogate =
      (block.equal(0xE0) & before_low) | (block.equal(0xED) & ~before_low);
  const std::uint64_t pairs = block.between(0xC2, 0xDF) & continued;
  const std::uint64_t triples =
      block.between(0xE0, 0xEF) & continued & continued >> 1 & ~overlong_or_surrogate;

  const std::uint64_t d0 = block.equal(0xD0) & pairs;
  const std::uint64_t capitals = d0 & block.between(0x80, 0xAF) >> 1;
  const std::uint64_t smalls = (d0 & ~capitals) | (block.equal(0xD1) & pairs & before_low);
  // U+4E00 to U+9F7F, which every pattern's script takes in.
  const std::uint64_t ideographs =
      triples & (block.between(0xE5, 0xE8) | (block.equal(0xE4) & block.between(0xB8, 0xBF) >> 1) |
                 (block.equal(0xE9) & block.between(0x80, 0xBD) >> 1));

  constexpr PatternRules kRules{.words = has_unmatched ? Words::after_ascii : Words::after_any,
                                .script = script,
                                .after_digits_step = after_digits_step};
  constexpr int kInScript = 8, kUnmatched = 16;
  char classes[kBlock] = {};
  const auto look_up = [&](std::uint64_t leads, auto decode) HWY_ATTR {
    for (; leads != 0; leads &= leads - 1) {
      const unsigned at = std::countr_zero(leads);
      const char32_t code = decode(at);
      classes[at] =
          static_cast<char>(static_cast<int>(kRules.class_of(code)) | kRules.in_script(code) * kInScript |
                            kRules.is_unmatched(code) * kUnmatched);
    }
  };
  const auto bits = [&](unsigned at, char32_t mask) { return static_cast<unsigned char>(text[at]) & mask; };
  std::uint64_t tail = (pairs | triples) << 1 | triples << 2;
  // Four bytes, invalid ones, and a character that the block's end cuts.
  const std::uint64_t rare = high & ~(pairs | triples) & ~(continued << 1);
  look_up(pairs & ~(capitals | smalls),
          [&](unsigned at) { return bits(at, 0x1F) << 6 | bits(at + 1, 0x3F); });
  look_up(triples & ~ideographs,
          [&](unsigned at) { return bits(at, 0x0F) << 12 | bits(at + 1, 0x3F) << 6 | bits(at + 2, 0x3F); });
  look_up(rare, [&](unsigned at) {
    const utf8::Char found = utf8::decode(text, at);
    tail |= ((std::uint64_t{1} << found.size) - 2) << at;
    return found.code;
  });

  const std::uint64_t leads = pairs | triples | rare;
  const std::uint64_t looked_up = leads & ~(capitals | smalls | ideographs);
  const auto with_tails = [&](std::uint64_t found) {
    return found | block_rules::rest_of_run(tail, found << 1 & tail);
  };
  const auto of = [&](unicode::Class kind, std::uint64_t known = 0) HWY_ATTR {
    const int value = static_cast<int>(kind) | kInScript;
    return with_tails(known | (Block{classes}.between(value, value, kInScript) & looked_up));
  };
  const auto flagged = [&](int flag) HWY_ATTR { return Block{classes}.between(0xFF, 0xFF, ~flag); };
  using enum unicode::Class;
  return {of(upper, capitals),
          of(lower, smalls),
          of(caseless, ideographs),
          of(mark),
          of(number),
          of(whitespace),
          script != Script::none ? with_tails(ideographs | flagged(kInScript)) : 0,
          has_unmatched ? flagged(kUnmatched) : 0,
          leads | tail,
          tail};
}

// Masks that a pattern does not use are never computed: this is inlined into its rules.
template <PatternRules rules>
HWY_INLINE ClassMasks classify(std::string_view text) {
  const Block block{text.data()};
  const std::uint64_t end = text.size() < kBlock ? std::uint64_t{1} << text.size() : 0;
  const std::uint64_t space = block.equal(' ');
  const std::uint64_t whitespace = space | block.between('\t', '\r');
  constexpr bool kByCase = rules.words == Words::by_case;
  constexpr bool kHasUnmatched = rules.words == Words::after_ascii;
  const std::uint64_t controls =
      kHasUnmatched ? (block.between(0, 0x1F) | block.equal(0x7F)) & ~whitespace & (end - 1) : 0;
  const auto joined_with = [&](const WideMasks& wide) HWY_ATTR {
    return ClassMasks{.upper = wide.upper | (kByCase ? block.between('A', 'Z') : 0),
                      .lower = wide.lower | block.between('a', 'z', kByCase ? 0 : 0x20),
                      .caseless = wide.caseless,
                      .mark = wide.mark,
                      .number = wide.number | block.between('0', '9'),
                      .whitespace = wide.whitespace | whitespace,
                      .space = space,
                      .newline = block.equal('\n') | block.equal('\r'),
                      .apostrophe = block.equal('\''),
                      .slash = block.equal('/'),
                      .script = wide.script,
                      .unmatched = wide.unmatched | controls,
                      .wide = wide.wide,
                      .tail = wide.tail,
                      .end = end};
  };
  const std::uint64_t high = block.between(0x80, 0xFF) & (end - 1);
  return high == 0
             ? joined_with({})
             : joined_with(classify_wide<rules.script, kHasUnmatched, rules.after_digits_step>(text, high));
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
    const unsigned at = std::countr_zero(rest);
    starts ^= std::uint64_t{seams.has(text + at - 1)} << at;
  }
  return starts;
}

template <Pattern pattern>
HWY_FLATTEN void split_blocks(PaddedText text, const BytePairs* seams, PieceSink& sink) {
  constexpr PatternRules kRules = rules_of(pattern);
  constexpr bool kLikeGpt2 = kRules.words == Words::after_space;
  std::uint32_t bounds[kBatchPieces + kBlock];
  std::uint32_t* next = bounds;
  *next++ = 0;
  for (std::size_t at = 0; at < text.size();) {
    const ClassMasks masks = classify<kRules>({text.data() + at, text.size() - at});
    BlockStarts found = starts_in<kRules>(masks);
    if (kLikeGpt2 && masks.wide != 0 && seams != nullptr) {
      found.starts |= starts_between_wide(text.data() + at, masks, *seams);
    }

    // The last bit would need the byte after the block; the rest is settled up to the first doubt.
    const std::uint64_t stops = found.doubtful | masks.end << 1 | std::uint64_t{1} << 63;
    std::uint64_t ends = (found.starts | masks.end) & (stops - 1) & ~stops & ~std::uint64_t{1};
    if (!kLikeGpt2 && ends != 0) {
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

template <std::size_t... patterns>
constexpr auto kernels_for(std::index_sequence<patterns...>) {
  return std::array{&split_blocks<static_cast<Pattern>(patterns)>...};
}

}  // namespace

auto splitting_kernel(Pattern pattern) {
  return kernels_for(std::make_index_sequence<kPatternCount>())[static_cast<std::size_t>(pattern)];
}

}  // namespace tessera::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tessera {
namespace {

class PatternSplitter final : public Splitter {
 public:
  PatternSplitter(Pattern pattern, CpuLevel level)
      : pattern_(pattern), kernel_(TESSERA_KERNEL(level, splitting_kernel)(pattern)) {}

  void split(PaddedText text, PieceSink& sink) const override { kernel_(text, seams_, sink); }
  void may_divide_except_at(const BytePairs& seams) override { seams_ = &seams; }

  std::size_t last_cut(std::string_view window) const override {
    return last_cut_where(window,
                          [&](char32_t before, char32_t after) { return is_cut(pattern_, before, after); });
  }

 private:
  Pattern pattern_;
  void (*kernel_)(PaddedText, const BytePairs*, PieceSink&);
  const BytePairs* seams_ = nullptr;
};

}  // namespace

std::unique_ptr<Splitter> pattern_splitter(Pattern pattern, CpuLevel level) {
  return std::make_unique<PatternSplitter>(pattern, level);
}

}  // namespace tessera
#endif

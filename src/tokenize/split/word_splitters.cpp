#include "tokenize/split/word_splitters.h"

#include "tokenize/normalize/old_categories.h"
#include "tokenize/split/piece_batcher.h"

namespace tessera {
namespace {

class SeamSplitter final : public Splitter {
 public:
  explicit SeamSplitter(const BytePairs& seams) : seams_(seams) {
    for (int byte = 0x80; byte < 0xC0; ++byte) seams_.add_with_any_first(static_cast<char>(byte));
  }

  // Every position is written, and only a break moves on from it, so no branch depends on the text.
  void split(PaddedText text, PieceSink& sink) const override {
    constexpr std::uint32_t kStretch = 128;
    std::uint32_t bounds[kBatchPieces + 1];
    std::uint32_t* next = bounds;
    *next++ = 0;
    for (std::uint32_t at = 1; at < text.size();) {
      const auto end = static_cast<std::uint32_t>(std::min<std::size_t>(at + kStretch, text.size()));
#pragma GCC unroll 8
      for (; at < end; ++at) {
        *next = at;
        next += !seams_.has(text.data() + at - 1);
      }
      if (next >= bounds + kBatchPieces - kStretch) {
        sink.take({bounds, next});
        bounds[0] = next[-1];
        next = bounds + 1;
      }
    }
    *next++ = text.size();
    if (!text.empty()) sink.take({bounds, next});
  }

  std::size_t last_cut(std::string_view window) const override {
    for (std::size_t at = window.size(); at-- > 1;) {
      if (!seams_.has(&window[at - 1])) return at;
    }
    return 0;
  }

 private:
  BytePairs seams_;
};

class BertSplitter final : public Splitter {
 public:
  BertSplitter() {
    for (int byte = 0; byte < 0x80; ++byte) ascii_[byte] = look_up(byte);
  }

  [[gnu::flatten]] void split(PaddedText text, PieceSink& sink) const override {
    PieceBatcher pieces(sink);
    std::size_t word = 0;
    for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
      const utf8::Char next = utf8::decode(text, at);
      const Role role = role_of(next.code);
      end = at + next.size;
      if (role == Role::in_word) continue;
      pieces.add(word, at);
      if (role == Role::alone) pieces.add(at, end);
      word = end;
    }
    pieces.add(word, text.size());
    pieces.flush();
  }

  std::size_t last_cut(std::string_view window) const override {
    return last_cut_where(window, [&](char32_t before, char32_t after) {
      return role_of(before) != Role::in_word || role_of(after) != Role::in_word;
    });
  }

 private:
  enum class Role : std::uint8_t { in_word, alone, dropped };

  Role role_of(char32_t code) const { return code < 0x80 ? ascii_[code] : look_up(code); }

  // ASCII's symbols count as punctuation.
  static Role look_up(char32_t code) {
    const unicode::Class kind = unicode::class_of(code);
    if (kind == unicode::Class::whitespace) return Role::dropped;
    if (unicode::is_letter(kind)) return Role::in_word;
    const char category = unicode::category_in_unicode_8(code).front();
    return category == 'P' || (category == 'S' && code < 0x80) ? Role::alone : Role::in_word;
  }

  std::array<Role, 0x80> ascii_;
};

}  // namespace

std::unique_ptr<Splitter> seam_splitter(const BytePairs& seams) {
  return std::make_unique<SeamSplitter>(seams);
}

std::unique_ptr<Splitter> bert_splitter() { return std::make_unique<BertSplitter>(); }

}  // namespace tessera

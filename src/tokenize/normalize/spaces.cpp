// The normalizers that add, remove and replace spaces and other literal text.
#include "tokenize/byte_pairs.h"
#include "tokenize/normalize/normalizer.h"
#include "tokenize/unicode.h"

namespace tessera {
namespace {

bool is_blank(char32_t code, Blanks blanks = Blanks::whitespace) {
  return blanks == Blanks::spaces ? code == ' ' : unicode::class_of(code) == unicode::Class::whitespace;
}

std::size_t end_of_blanks(std::string_view text, std::size_t at, Blanks blanks = Blanks::whitespace) {
  for (utf8::Char next{}; at < text.size() && is_blank((next = utf8::decode(text, at)).code, blanks);)
    at += next.size;
  return at;
}

class Replacer final : public Normalizer {
 public:
  Replacer(std::string from, std::string to) : from_(std::move(from)), to_(std::move(to)) {}

  void apply(PaddedText text, TextStart, Rewrite& rewrite) const override {
    for (std::size_t at = 0; (at = text.find(from_, at)) != text.npos; at += from_.size())
      rewrite.replace(at, at + from_.size(), to_);
  }
  bool is_boundary(Gap gap) const override { return from_.find(gap.two_bytes, 0, 2) == from_.npos; }

 private:
  std::string from_, to_;
};

class SpaceRunReplacer final : public Normalizer {
 public:
  explicit SpaceRunReplacer(std::string to) : to_(std::move(to)) { two_spaces_.add(' ', ' '); }

  void apply(PaddedText text, TextStart, Rewrite& rewrite) const override {
    for (std::size_t at = 0, end = 0; (at = two_spaces_.find(text, end)) + 1 < text.size();)
      rewrite.replace(at, end = end_of_blanks(text, at, Blanks::spaces), to_);
  }
  bool is_boundary(Gap gap) const override { return !two_spaces_.has(gap.two_bytes); }

 private:
  std::string to_;
  BytePairs two_spaces_;
};

class Stripper final : public Normalizer {
 public:
  Stripper(step::Strip sides, Blanks blanks) : sides_(sides), blanks_(blanks) {}

  void apply(PaddedText text, TextStart start, Rewrite& rewrite) const override {
    const std::size_t first = sides_.left && start != TextStart::cut ? end_of_blanks(text, 0, blanks_) : 0;
    std::size_t end = text.size();
    while (sides_.right && end > first && is_blank(utf8::decode_before(text, end).code, blanks_))
      end -= utf8::decode_before(text, end).size;
    if (first != 0) rewrite.replace(0, first, "");
    if (end != text.size()) rewrite.replace(end, text.size(), "");
  }
  bool is_boundary(Gap gap) const override { return !is_blank(gap.before, blanks_); }

 private:
  step::Strip sides_;
  Blanks blanks_;
};

class WordSpacer final : public Normalizer {
 public:
  // Nearly all whitespace is one space between two words, which needs no look.
  WordSpacer() {
    constexpr std::string_view kFirstBytes = "\t\n\v\f\r \xC2\xE1\xE2\xE3";
    for (const char first : kFirstBytes) {
      for (int any = 0; any < 256; ++any) {
        const auto second = static_cast<char>(any);
        if (first != ' ' || kFirstBytes.find(second) != kFirstBytes.npos) suspects_.add(first, second);
      }
    }
  }

  void apply(PaddedText text, TextStart, Rewrite& rewrite) const override {
    std::size_t done = 0;
    for (std::size_t at = 0; (at = suspects_.find(text, at)) < text.size();) {
      const std::size_t end = end_of_blanks(text, at);
      if (end != at) {
        const bool needs_space = end < text.size() && !text.substr(end).starts_with(kSpaceMark);
        rewrite.replace(at, done = end, needs_space ? " " : "");
      }
      at = std::max(end, at + 1);
    }
    if (done != text.size() && text.ends_with(' ')) rewrite.replace(text.size() - 1, text.size(), "");
  }
  bool is_boundary(Gap gap) const override { return !is_blank(gap.before); }

 private:
  BytePairs suspects_;
};

class Prefixer final : public Normalizer {
 public:
  explicit Prefixer(Prefix prefix) : prefix_(std::move(prefix)) {}

  void apply(PaddedText text, TextStart start, Rewrite& rewrite) const override {
    const bool is_due =
        start == TextStart::document || (start == TextStart::piece && !prefix_.first_piece_only);
    if (is_due && !(prefix_.unless_present && text.starts_with(prefix_.text)))
      rewrite.replace(0, 0, prefix_.text);
  }
  bool is_boundary(Gap gap) const override { return !prefix_.after_splitter || gap.after == ' '; }

 private:
  Prefix prefix_;
};

}  // namespace

std::unique_ptr<Normalizer> replacer(std::string from, std::string to) {
  return std::make_unique<Replacer>(std::move(from), std::move(to));
}

std::unique_ptr<Normalizer> space_run_replacer(std::string to) {
  return std::make_unique<SpaceRunReplacer>(std::move(to));
}

std::unique_ptr<Normalizer> stripper(step::Strip sides, Blanks blanks) {
  return std::make_unique<Stripper>(sides, blanks);
}

std::unique_ptr<Normalizer> word_spacer() { return std::make_unique<WordSpacer>(); }

std::unique_ptr<Normalizer> prefixer(Prefix prefix) { return std::make_unique<Prefixer>(std::move(prefix)); }

}  // namespace tessera

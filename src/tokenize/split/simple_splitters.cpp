// Splitters that need no pattern.
#include "tokenize/split/piece_batcher.h"
#include "tokenize/split/splitter.h"
#include "tokenize/unicode.h"

namespace tessera {
namespace {

using unicode::Class;

class WholeText final : public Splitter {
 public:
  void split(PaddedText text, PieceSink& sink) const override {
    PieceBatcher pieces(sink);
    pieces.add(0, text.size());
    pieces.flush();
  }
};

// Breaks wherever a character of one class meets one of another.
class ClassSplitter final : public Splitter {
 public:
  enum class Runs : std::uint8_t { dropped, kept, kept_apart };

  ClassSplitter(Class kind, Runs runs) : kind_(kind), runs_(runs) {}

  void split(PaddedText text, PieceSink& sink) const override {
    PieceBatcher pieces(sink);
    for (std::size_t start = 0, end = 0; start < text.size(); start = end) {
      const bool member = is_member(utf8::decode(text, start).code);
      for (utf8::Char next{};
           end < text.size() && is_member((next = utf8::decode(text, end)).code) == member;) {
        end += next.size;
        if (member && runs_ == Runs::kept_apart) break;
      }
      if (!member || runs_ != Runs::dropped) pieces.add(start, end);
    }
    pieces.flush();
  }

  std::size_t last_cut(std::string_view window) const override {
    return last_cut_where(window, [&](char32_t before, char32_t after) {
      return runs_ == Runs::kept ? is_member(before) != is_member(after)
                                 : is_member(before) || is_member(after);
    });
  }

  bool keeps_inner_cuts() const override { return kind_ == Class::number; }

 private:
  bool is_member(char32_t code) const { return unicode::class_for_digits_step(code) == kind_; }

  Class kind_;
  Runs runs_;
};

}  // namespace

std::unique_ptr<Splitter> whole_text_splitter() { return std::make_unique<WholeText>(); }

std::unique_ptr<Splitter> whitespace_splitter() {
  return std::make_unique<ClassSplitter>(Class::whitespace, ClassSplitter::Runs::dropped);
}

std::unique_ptr<Splitter> digit_splitter(bool individual_digits) {
  using Runs = ClassSplitter::Runs;
  return std::make_unique<ClassSplitter>(Class::number, individual_digits ? Runs::kept_apart : Runs::kept);
}

}  // namespace tessera

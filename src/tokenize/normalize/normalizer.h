// The steps that change a text before it is split.
#pragma once

#include <memory>
#include <string>

#include "tokenize/normalize/rewrite.h"
#include "tokenize/spec.h"

namespace tessera {

// How SentencePiece writes a space. Our own text and tokens have a plain space in its place, which is one
// byte, and is there already.
constexpr std::string_view kSpaceMark = "▁";

// The place between two valid characters.
struct Gap {
  char32_t before, after;
  const char* two_bytes;  // one on each side
};

class Normalizer {
 public:
  virtual ~Normalizer() = default;

  // The text is not empty.
  virtual void apply(PaddedText text, TextStart start, Rewrite& rewrite) const = 0;

  // Whether normalizing each side on its own, the right one as TextStart::cut, gives what the whole gives.
  virtual bool is_boundary(Gap gap) const = 0;
};

// Like Hugging Face's, the normal forms leave characters newer than Unicode 9 alone.
std::unique_ptr<Normalizer> composer(bool compatibility);
std::unique_ptr<Normalizer> decomposer(bool compatibility);

std::unique_ptr<Normalizer> lowercaser();
std::unique_ptr<Normalizer> accent_stripper();
std::unique_ptr<Normalizer> bert_normalizer(step::BertNormalizer settings);

// SentencePiece's table of replacements, as each of the two libraries applies it.
std::unique_ptr<Normalizer> hugging_face_charsmap(std::string_view charsmap);
std::unique_ptr<Normalizer> sentencepiece_charsmap(std::string_view charsmap);

std::unique_ptr<Normalizer> replacer(std::string from, std::string to);
std::unique_ptr<Normalizer> space_run_replacer(std::string to);

enum class Blanks : std::uint8_t { whitespace, spaces };
std::unique_ptr<Normalizer> stripper(step::Strip sides, Blanks blanks);

// Leaves one space before each word, unless it has a ▁ already, and no other whitespace.
std::unique_ptr<Normalizer> word_spacer();

struct Prefix {
  std::string text = " ";
  bool unless_present = true;
  bool first_piece_only = false;
  // A splitter before this step hides whether a text starts at a cut. Only a prefix in the text can tell.
  bool after_splitter = false;
};
std::unique_ptr<Normalizer> prefixer(Prefix prefix);

}  // namespace tessera

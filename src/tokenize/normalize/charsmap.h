// SentencePiece's "precompiled charsmap": a double-array trie of byte strings, and what replaces each.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tokenize/byte_pairs.h"

namespace tessera {

class Charsmap {
 public:
  // The size of the trie, the trie, and the replacements, each ended by a NUL. It may be empty.
  explicit Charsmap(std::string_view serialized);

  // `size` is 0 if no key matches.
  struct Match {
    std::size_t size = 0;
    const char* replacement = "";
  };
  enum class Prefer : std::uint8_t { shortest, longest };

  // Of the keys that `text` starts with.
  Match match(std::string_view text, Prefer prefer) const {
    Match found;
    std::uint32_t children = root_;
    for (std::size_t i = 0; i < text.size() && text[i] != 0; ++i) {
      const std::uint32_t at = children ^ static_cast<unsigned char>(text[i]);
      if (at >= units_.size() || units_[at].label() != static_cast<unsigned char>(text[i])) break;
      children = at ^ units_[at].offset();
      if (!units_[at].ends_key()) continue;
      found = {i + 1, replacement_at(children)};
      if (prefer == Prefer::shortest) break;
    }
    return found;
  }

  // The two bytes that a match may start with.
  const BytePairs& openings() const { return openings_; }

  // The bytes that may be neighbours in a key.
  const BytePairs& seams() const { return seams_; }

  std::string_view replacements() const { return replacements_; }

 private:
  // The child for a byte is at `children ^ byte`, and the value of a key at `children` itself.
  struct Unit {
    std::uint32_t bits;
    std::uint32_t label() const { return bits & 0x800000FF; }
    bool ends_key() const { return (bits & 0x100) != 0; }
    std::uint32_t offset() const { return bits >> 10 << ((bits & 0x200) != 0 ? 8 : 0); }
    std::uint32_t value() const { return bits & 0x7FFFFFFF; }
  };

  const char* replacement_at(std::uint32_t leaf) const;
  void find_pairs();

  std::vector<Unit> units_;
  std::uint32_t root_ = 0;
  std::string replacements_;
  BytePairs openings_, seams_;
};

}  // namespace tessera

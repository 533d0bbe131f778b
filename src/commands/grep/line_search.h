// Searches the lines of documents that come as batches of ids.
//
// Each thread decodes its batch, and searches the lines that lie wholly within it. The ids of a line that
// crosses batches are gathered in order, and it is searched when it ends. So no match is missed or doubled.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/user_regex.h"
#include "token_files/token_reader.h"

namespace tessera {

struct TokenPlace {
  std::uint32_t file = 0;
  std::uint64_t document = 0;  // both are counted from the file's start
  std::uint64_t position = 0;
};

struct TextMatch {
  TokenPlace place;  // of its first token
  std::string_view before, text, after;
};

class LineSearch {
 public:
  using Report = std::function<void(const TextMatch&)>;

  // Without `with_details`, a match has only the right file, and no text.
  LineSearch(const UserRegex& regex, const TokenReader& reader, const Vocabulary& vocabulary,
             std::size_t slots, bool with_details)
      : regex_(regex),
        reader_(reader),
        vocabulary_(vocabulary),
        with_details_(with_details),
        of_slots_(slots) {}

  // As the `render` and the `deliver` of a BatchConsumer.
  void search(const TokenBatch& batch, std::size_t slot);
  void report(const TokenBatch& batch, std::size_t slot, const Report& report);

 private:
  struct Passage {
    std::span<const TokenId> ids;
    bool follows_text;
  };

  struct Hit {
    std::size_t passage;
    std::size_t begin, end;  // in the text of the findings
    std::size_t token = 0;   // in the passage
  };

  struct alignas(128) Findings {
    Buffer<char> text;  // each passage's, and a newline
    std::vector<Hit> hits;
  };

  struct OpenLine {
    Buffer<TokenId> ids;
    TokenPlace start;
    bool follows_text = false;
    bool follows_newline = false;  // which lies in its first token
  };

  std::string_view decode(Passage passage, Findings& found) const;
  void find_in_lines(std::string_view lines, std::size_t passage, Findings& found) const;
  void find_tokens(Passage passage, std::size_t text_begin, std::span<Hit> hits) const;
  TextMatch match_of(const Hit& hit, const Findings& found, TokenPlace first) const;

  TokenPlace moved(TokenPlace place, std::uint64_t tokens) const;
  void close_open_line(const Report& report);

  const UserRegex& regex_;
  const TokenReader& reader_;
  const Vocabulary& vocabulary_;
  bool with_details_;
  std::vector<Findings> of_slots_;
  OpenLine open_;
  TokenPlace next_;              // of the next fragment
  std::uint32_t last_file_ = 0;  // that a fragment has reached
};

}  // namespace tessera

// A regex that a user wrote, in the dialect that Perl and Python share. Tokenizers' split patterns have
// dialects of their own, in tokenize/split.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

namespace tessera {

class Pcre2;

// One that does not compile, or that takes too many steps, is an Error which names no place. Texts need not
// be valid UTF-8, and any number of threads may search at once.
class UserRegex {
 public:
  enum class Match : bool { anywhere, whole };

  struct Options {
    Match match = Match::anywhere;
    bool is_literal = false;
    bool ignores_case = false;
  };

  UserRegex(std::string_view pattern, Options options);
  UserRegex(std::string_view pattern, Match match) : UserRegex(pattern, Options{match}) {}

  // Whether it is some text that stands for itself.
  bool is_literal() const { return is_literal_; }

  bool matches(std::string_view text) const;

  // Visits the matches that do not overlap. As in ripgrep, an empty one right after another does not count.
  void for_each_match(std::string_view text,
                      const std::function<void(std::size_t begin, std::size_t end)>& visit) const;

 private:
  std::shared_ptr<const Pcre2> code_;
  bool is_literal_;
};

}  // namespace tessera

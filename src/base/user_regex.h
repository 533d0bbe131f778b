// A regex that a user wrote, in the dialect that Perl and Python share. Tokenizers' split patterns have
// dialects of their own, in tokenize/split.
#pragma once

#include <memory>
#include <string_view>

namespace tessera {

// One that does not compile, or that takes too many steps, is an Error which names no place.
class UserRegex {
 public:
  enum class Match : bool { anywhere, whole };

  UserRegex(std::string_view pattern, Match match);
  ~UserRegex();

  // `text` need not be valid UTF-8.
  bool matches(std::string_view text);

 private:
  struct Compiled;
  std::unique_ptr<Compiled> compiled_;
};

}  // namespace tessera

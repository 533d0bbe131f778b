// A regex in either dialect, and a text for it.
#include "fuzz/fuzz.h"
#include "tokenize/split/regex.h"

namespace tessera::fuzz {

void patterns(Input input) {
  const Dialect dialect = input.flag() ? Dialect::oniguruma : Dialect::tiktoken;
  const Buffer<char> text(input.field());
  std::size_t done = 0;
  for_each_piece(*splitter_for({std::string(input.rest()), dialect}), text,
                 [&](std::size_t start, std::size_t end) {
                   expect(start == done && end > start, "each piece follows the one before");
                   done = end;
                 });
  expect(done == text.size(), "the pieces cover the text");
}

}  // namespace tessera::fuzz

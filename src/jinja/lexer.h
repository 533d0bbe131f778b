// A template's source as tokens, with whitespace handled as under jinja2's trim_blocks and lstrip_blocks.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "jinja/arena.h"
#include "jinja/value.h"

namespace tessera::jinja {

struct Token {
  enum class Kind : std::uint8_t {
    text,
    print_begin,  // {{
    print_end,
    block_begin,  // {%
    block_end,
    name,
    literal,
    symbol,
    end
  };
  Kind kind;
  std::uint32_t line;
  std::string_view text;
  Value value;  // of a literal
};

// The tokens' texts lie in the arena. The last token is `end`.
std::vector<Token> tokenize(std::string_view source, Arena& arena);

}  // namespace tessera::jinja

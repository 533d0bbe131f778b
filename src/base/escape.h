// Users' text, made safe for one line of a terminal or a table.
#pragma once

#include <string>
#include <string_view>

namespace tessera {

// Shows control characters, line separators and direction overrides as \n, \t, \r or \uNNNN, and bytes that
// are not a whole character as \xNN.
void append_escaped(std::string& out, std::string_view text);
std::string escaped(std::string_view text);

}  // namespace tessera

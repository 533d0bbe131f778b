// How Python spells the commands' options, in its signatures, docstrings and messages.
#pragma once

#include <string>
#include <string_view>

#include "commands/command.h"

namespace tessera::app {

// --bad-records is bad_records, and FILE is files.
std::string keyword_of(const Option& option);

// `text` with a keyword for each flag and setting() in it: window, eos=True, precision="f32".
std::string with_keywords(std::string_view text);

}  // namespace tessera::app

// The lines of a small text file, as people save it.
#pragma once

#include <cstddef>
#include <string_view>

#include "base/error.h"
#include "base/text.h"
#include "base/utf8.h"

namespace tessera {

// Calls visit(line, number) for each line that is not blank, without blanks at its ends. A byte-order mark is
// dropped, and a line ends with LF, CRLF or CR.
template <class Visit>
void for_each_line(std::string_view text, Visit visit) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"))
    fail("the file is UTF-16; save it as UTF-8");
  text = utf8::without_byte_order_mark(text);
  for (std::size_t number = 1; !text.empty(); ++number) {
    if (const std::string_view line = trimmed(take_line(text)); !line.empty()) visit(line, number);
  }
}

}  // namespace tessera
